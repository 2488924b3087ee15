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

// The blocks that a multiprocessor should hold. With four, full_pick would spill registers.
inline constexpr unsigned kBlocksPerSm = 4;
inline constexpr unsigned kFullPickBlocksPerSm = 2;

// A warp reads a group of consecutive logits, with one vector load in each lane.
inline constexpr unsigned kLaneLogits = 4;
inline constexpr unsigned kGroupLogits = kLanes * kLaneLogits;
inline constexpr unsigned kMaxGroups = (kMaxVocabulary + 1) / kGroupLogits;

// The blocks of a row each read one slice of its groups.
inline constexpr unsigned kMaxSlices = kThreads;

// The first kernel of a pick finds up to this many of a row's best candidates.
inline constexpr unsigned kMaxTop = 128;

// Radix selection fixes one digit a pass, until a bin is small enough to be listed and sorted.
inline constexpr unsigned kDigitBits = 11;
inline constexpr unsigned kBins = 1U << kDigitBits;
inline constexpr unsigned kMaxListed = 512;

// A sum of integer weights, in the 64-bit type that atomicAdd takes.
using Mass = unsigned long long;

// A sequence's sampling settings, but for its biases and bans.
struct Params {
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
  Params params;
  unsigned size;
  CudaStatus error;  // Set by a push or a rollback that failed.
  bool started;
};

// What changes one token's score. All zeros changes nothing.
struct Adjustment {
  float bias;        // -inf bans the token.
  unsigned repeats;  // Its count in the repetition penalty's window.
  unsigned uses;     // Its count in the window of the presence and frequency penalties.
};

// What the first pass keeps of a group. With x = (score - the group's best score) * log2(e) /
// temperature, `mass` is about the sum of 2^x, and `moment` that of x * 2^x.
struct GroupStats {
  unsigned max;  // The ordinal of the best score, or kBroken if a logit is NaN or +inf.
  float mass;
  float moment;
};

inline constexpr unsigned kBroken = ~0U;

// The steps of the chain that can need a whole row.
enum class Stage : std::uint8_t { top_k, top_p, cdf, gumbel };

// One pass of a pick's second kernel over a row.
struct Pass {
  Rank best;
  Rank floor;            // The worst rank that the filters so far keep.
  std::uint64_t prefix;  // The digits that the wanted candidate's key is known to start with.
  Mass target;           // The running sum to reach, among the keys with that prefix.
  unsigned open_bits;    // The bits of the key after the prefix.
  Stage stage;
  bool listing;  // Few enough keys have the prefix to list them, rather than count them.
};

// A candidate, and its score with Gumbel noise added.
struct Perturbed {
  double value;
  Rank rank;
};

inline constexpr unsigned kDone = ~0U;

// What the blocks of one row share. `arrivals`, `listed` and the histogram are zero between passes.
struct Scratch {
  unsigned arrivals;
  unsigned tickets;
  unsigned pass_number;  // That of `pass`, or kDone.
  unsigned listed;
  Pass pass;
  std::array<Mass, kBins> masses;
  std::array<unsigned, kBins> counts;
  std::array<Rank, kMaxListed> list;
  std::array<Perturbed, kMaxSlices> winners;
};

// A CudaSampler's device memory.
struct Buffers {
  [[nodiscard]] constexpr unsigned groups() const {
    return (vocabulary + kGroupLogits - 1) / kGroupLogits;
  }
  [[nodiscard]] constexpr std::size_t words() const { return mask_words(vocabulary); }

  [[nodiscard]] constexpr Token* tokens_of(std::size_t sequence) const {
    return tokens + sequence * history;
  }
  [[nodiscard]] constexpr Adjustment* adjustments_of(std::size_t sequence) const {
    return adjustments + sequence * vocabulary;
  }
  [[nodiscard]] constexpr unsigned* adjusted_of(std::size_t sequence) const {
    return adjusted + sequence * words();
  }
  [[nodiscard]] constexpr GroupStats* stats_of(std::size_t row) const {
    return stats + row * groups();
  }

  unsigned vocabulary;
  unsigned history;
  Sequence* sequences;
  Token* tokens;
  Adjustment* adjustments;
  unsigned* adjusted;  // A bit for each token, set if its Adjustment changes anything.
  GroupStats* stats;
  Scratch* scratch;
};

}  // namespace nextok::sampling::cuda
