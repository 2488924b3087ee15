#pragma once

// What the host and the kernels agree on: sizes, and the structs in device memory.

#include <array>
#include <cstddef>
#include <cstdint>

#include "nextok/sampling/cuda.h"
#include "sampling/arithmetic.h"
#include "sampling/row/rank.h"

namespace nextok::sampling::cuda {

inline constexpr unsigned kLanes = 32;
inline constexpr unsigned kWarps = 8;
inline constexpr unsigned kThreads = kWarps * kLanes;

// Blocks that a multiprocessor should hold. With four, the deep passes would spill registers.
inline constexpr unsigned kResident = 4;
inline constexpr unsigned kDeepResident = 2;

// A warp reads a group of logits with one vector load a lane. A block reads a slice of groups.
inline constexpr unsigned kLaneLogits = 4;
inline constexpr unsigned kGroup = kLanes * kLaneLogits;
inline constexpr unsigned kMaxGroups = (kMaxVocabulary + 1) / kGroup;
inline constexpr unsigned kMaxSlices = kThreads;

// The first pass over a row finds up to this many of its best candidates.
inline constexpr unsigned kHead = 128;

// Radix selection narrows by one digit a pass, until a bin is small enough to be listed.
inline constexpr unsigned kDigitBits = 11;
inline constexpr unsigned kBins = 1U << kDigitBits;
inline constexpr unsigned kListed = 512;

using Mass = unsigned long long;  // The 64-bit type that atomicAdd takes.

// A Chain without its lists.
struct Rules {
  std::uint64_t seed;
  double top_p;
  double min_p_offset;
  float temperature;
  float filter_temperature;
  Penalties penalties;
  unsigned top_k;  // 0 is off.
  unsigned choice;
  unsigned prompt_size;
  unsigned repeats_window;
  unsigned uses_window;
  unsigned first_use;  // The first position that presence and frequency may count.
  bool has_min_p;
  bool gumbel;
};

// All zeros is a sequence that has not started.
struct Sequence {
  Rules rules;
  unsigned size;
  CudaStatus fault;  // Of a push or a rollback.
  bool started;
};

// What changes one token's score. All zeros is nothing.
struct Edit {
  float bias;  // -inf bans.
  unsigned repeats;
  unsigned uses;
};

// What the first pass keeps of a group. With x the scaled depth of a score below the group's best,
// `mass` is about the sum of 2^x, and `moment` that of x * 2^x.
struct Summary {
  unsigned best;  // An ordinal, or kBroken.
  float mass;
  float moment;
};

inline constexpr unsigned kBroken = ~0U;

enum class Goal : std::uint8_t { top_k, top_p, cdf, gumbel };

// The next pass of a pick that its head could not settle.
struct Plan {
  Rank best;
  Rank floor;            // The worst that the filters so far keep.
  std::uint64_t prefix;  // The digits that the wanted candidate's key is known to start with.
  Mass target;           // The running sum to reach, among the keys with that prefix.
  unsigned open_bits;    // Those of the key after the prefix.
  Goal goal;
  bool listing;
};

struct Contender {
  double value;
  Rank rank;
};

inline constexpr unsigned kDone = ~0U;

// How the blocks of one row work together. Counters and bins are zero between passes.
struct Progress {
  unsigned arrivals;
  unsigned tickets;
  unsigned pass;  // The one that `plan` describes, or kDone.
  unsigned listed;
  Plan plan;
  std::array<Mass, kBins> masses;
  std::array<unsigned, kBins> counts;
  std::array<Rank, kListed> list;
  std::array<Contender, kMaxSlices> contenders;
};

// A CudaSampler's device memory.
struct Store {
  [[nodiscard]] constexpr unsigned groups() const { return (vocabulary + kGroup - 1) / kGroup; }
  [[nodiscard]] constexpr std::size_t words() const { return mask_words(vocabulary); }

  [[nodiscard]] constexpr Token* tokens_of(std::size_t sequence) const {
    return tokens + sequence * history;
  }
  [[nodiscard]] constexpr Edit* edits_of(std::size_t sequence) const {
    return edits + sequence * vocabulary;
  }
  [[nodiscard]] constexpr unsigned* edited_of(std::size_t sequence) const {
    return edited + sequence * words();
  }
  [[nodiscard]] constexpr Summary* summaries_of(std::size_t row) const {
    return summaries + row * groups();
  }

  unsigned vocabulary;
  unsigned history;
  Sequence* sequences;
  Token* tokens;
  Edit* edits;
  unsigned* edited;  // A bit a token: is its Edit worth reading?
  Summary* summaries;
  Progress* progress;
};

}  // namespace nextok::sampling::cuda
