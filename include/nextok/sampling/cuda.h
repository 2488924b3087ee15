#pragma once

// Picks on an NVIDIA GPU: link nextok::sampling_cuda. Including this needs no CUDA toolkit.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "nextok/sampling/logits.h"
#include "nextok/sampling/logprobs.h"
#include "nextok/sampling/settings.h"
#include "nextok/token.h"

struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace nextok {

using CudaStream = CUstream_st*;  // The same type as cudaStream_t.

// What became of one row. A row that fails leaves its history, and the other rows, untouched.
enum class CudaStatus : std::int32_t {
  ok = 0,
  not_started = 1,
  broken_logits = 2,
  no_candidate = 3,
  history_full = 4,
  bad_rollback = 5,
  bad_token = 6,
};

// One line that names the cause.
std::string_view to_string(CudaStatus status);

struct CudaCapacity {
  std::size_t sequences = 1;  // Also the most rows in a batch.
  std::size_t vocabulary = 0;
  std::size_t history = 0;  // The most tokens in a sequence, its prompt included.
};

// Every pointer in the structs below is to device memory.

// Rows of `vocabulary` logits each. Those that start at a multiple of 4 logits are read fastest.
struct CudaLogits {
  const void* data = nullptr;
  LogitType type = LogitType::f32;
  std::size_t rows = 1;
  std::size_t stride = 0;  // From one row to the next, in logits; 0 is the vocabulary.
};

struct CudaPick {
  Token* tokens = nullptr;                   // Receives one a row; -1 where the row failed.
  CudaStatus* statuses = nullptr;            // Receives one a row.
  std::size_t first_sequence = 0;            // Row i belongs to sequence first_sequence + i.
  const std::uint32_t* masks = nullptr;      // mask_words(vocabulary) a row; null allows all.
  const std::uint32_t* positions = nullptr;  // One a row; null is the size of each history.
  bool advance = true;                       // Appends each pick to its history.
};

// As in Logprobs. The numbers are NaN unless the status is ok.
struct CudaLogprobs {
  double logprob = 0;
  double entropy = 0;
  double margin = 0;
  CudaStatus status = CudaStatus::ok;
};

inline constexpr std::size_t kMaxCudaAlternatives = 128;

struct CudaScore {
  const Token* tokens = nullptr;     // One a row, such as those of a pick.
  CudaLogprobs* logprobs = nullptr;  // Receives one a row.
  TokenLogprob* top = nullptr;       // Receives `alternatives` a row, padded with the token -1.
  std::size_t alternatives = 0;
};

// Picks the tokens that Sampler would, for sequences whose settings and histories are on the GPU.
// Only construction and destruction allocate or wait. All else queues kernels on the given stream,
// and may be captured in a graph. Calls share scratch memory, so those on different streams must
// not overlap. They throw InputError for a bad argument, and Error when CUDA fails.
class CudaSampler {
 public:
  // Allocates on the current device, which must be current for every later call.
  explicit CudaSampler(const CudaCapacity& capacity);
  CudaSampler(CudaSampler&& other) noexcept;
  CudaSampler& operator=(CudaSampler&& other) noexcept;
  ~CudaSampler();

  // Begins a sequence afresh, and returns its seed. Throws SettingError for a setting that is
  // invalid, or that the kernels do not implement. The prompt is in host memory.
  std::uint64_t start(CudaStream stream, std::size_t sequence, const SamplingSettings& settings,
                      std::span<const Token> prompt = {}, std::uint32_t choice = 0);

  // Appends tokens from host memory to the reply, or rolls the history back to an earlier size. If
  // the device finds that it cannot, picks say why until a truncate() succeeds or a start().
  void push(CudaStream stream, std::size_t sequence, std::span<const Token> tokens);
  void truncate(CudaStream stream, std::size_t sequence, std::size_t size);

  void pick(CudaStream stream, const CudaLogits& logits, const CudaPick& request);

  // Scores a token of each row under the softmax of the untouched row.
  void raw_logprobs(CudaStream stream, const CudaLogits& logits, const CudaScore& request);

  // The sequence's prompt and reply, in device memory.
  [[nodiscard]] const Token* history(std::size_t sequence) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nextok
