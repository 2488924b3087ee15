#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/check_settings.h"
#include "base/float_mode.h"
#include "nextok/error.h"
#include "nextok/sampling/cuda.h"
#include "sampling/cuda/kernels.h"
#include "sampling/cuda/params.h"
#include "sampling/cuda/runtime.h"

namespace nextok {
namespace {

namespace device = sampling::cuda;

constexpr std::size_t kMaxSequences = 65'535;  // A grid's second dimension.
constexpr std::size_t kMaxHistory = (std::size_t{1} << 31U) - 1;

void check_range(std::string_view name, std::size_t value, std::size_t low, std::size_t high) {
  if (value < low || value > high) {
    throw InputError(std::string(name) + " must be from " + std::to_string(low) + " to " +
                     std::to_string(high) + ", not " + std::to_string(value));
  }
}

void check_pointer(std::string_view name, const void* pointer) {
  if (pointer == nullptr) {
    throw InputError(std::string(name) + " is a null pointer");
  }
}

unsigned count_multiprocessors() {
  int current = 0;
  int count = 0;
  device::check(cudaGetDevice(&current), "find a GPU");
  device::check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, current),
                "describe the GPU");
  return static_cast<unsigned>(count);
}

template <class Item, class Launch>
void send_chunks(std::span<const Item> items, Launch launch) {
  while (!items.empty()) {
    device::Chunk<Item> chunk = {};
    const std::size_t size = std::min(items.size(), chunk.items.size());
    std::ranges::copy(items.first(size), chunk.items.begin());
    items = items.subspan(size);
    chunk.size = static_cast<unsigned>(size);
    chunk.remaining = static_cast<unsigned>(items.size());
    launch(chunk);
  }
}

}  // namespace

struct CudaSampler::State {
  explicit State(const CudaCapacity& given) : capacity(given) {
    check_range("the capacity's sequences", capacity.sequences, 1, kMaxSequences);
    check_range("the capacity's vocabulary", capacity.vocabulary, 1, kMaxVocabulary);
    check_range("the capacity's history", capacity.history, 0, kMaxHistory);
    multiprocessors = count_multiprocessors();
    device::load_top_pick();
    device::load_full_pick();
    device::load_logprobs();
    device::load_history_kernels();
    started.resize(capacity.sequences);
    buffers.vocabulary = static_cast<unsigned>(capacity.vocabulary);
    buffers.history = static_cast<unsigned>(capacity.history);
    allocate_each(buffers.sequences, 1);
    allocate_each(buffers.tokens, std::max<std::size_t>(capacity.history, 1));
    allocate_each(buffers.adjustments, capacity.vocabulary);
    allocate_each(buffers.adjusted, buffers.words());
    allocate_each(buffers.stats, buffers.groups());
    allocate_each(buffers.scratch, 1);
    // The caller's stream may be one that does not wait for the default stream.
    device::check(cudaStreamSynchronize(nullptr), "clear memory");
  }

  template <class Item>
  void allocate_each(Item*& items, std::size_t per_sequence) {
    const std::size_t bytes = capacity.sequences * per_sequence * sizeof(Item);
    items = static_cast<Item*>(memory.emplace_back(device::allocate(bytes)).get());
    device::check(cudaMemset(items, 0, bytes), "clear memory");
  }

  [[nodiscard]] device::SequenceRef target(std::size_t sequence) const {
    check_range("the sequence", sequence, 0, capacity.sequences - 1);
    return {.buffers = buffers, .sequence = sequence};
  }

  [[nodiscard]] device::SequenceRef started_target(std::size_t sequence) const {
    const device::SequenceRef result = target(sequence);
    if (!started[sequence]) {
      throw InputError("sequence " + std::to_string(sequence) + " has not been started");
    }
    return result;
  }

  void check_tokens(std::string_view name, std::span<const Token> tokens) const {
    if (tokens.size() > capacity.history) {
      throw InputError(std::string(name) + " has " + std::to_string(tokens.size()) +
                       " tokens, and a history has room for " + std::to_string(capacity.history));
    }
    base::check_not_negative(name, tokens);
    for (const Token token : tokens) {
      base::check_id(name, token, capacity.vocabulary);
    }
  }

  [[nodiscard]] CudaLogits checked(CudaLogits logits) const {
    check_pointer("the logits' data", logits.data);
    check_range("the number of rows", logits.rows, 1, capacity.sequences);
    check_range("the logits' type", static_cast<std::size_t>(logits.type), 0,
                static_cast<std::size_t>(LogitType::bf16));
    const std::size_t width = logits.type == LogitType::f32 ? 4 : 2;
    if (reinterpret_cast<std::uintptr_t>(logits.data) % width != 0) {
      throw InputError("the logits' data must be aligned to " + std::to_string(width) + " bytes");
    }
    logits.stride = logits.stride == 0 ? capacity.vocabulary : logits.stride;
    if (logits.stride < capacity.vocabulary) {
      throw InputError("the stride must be 0 or at least the vocabulary of " +
                       std::to_string(capacity.vocabulary) + ", not " +
                       std::to_string(logits.stride));
    }
    return logits;
  }

  // Blocks for each row: what the GPU runs at once, but no more than the row can keep busy.
  [[nodiscard]] unsigned slices(std::size_t rows, unsigned blocks_per_sm = device::kBlocksPerSm,
                                unsigned groups_each = device::kWarps) const {
    const unsigned useful = (buffers.groups() + groups_each - 1) / groups_each;
    return std::clamp(multiprocessors * blocks_per_sm / static_cast<unsigned>(rows), 1U,
                      std::min(useful, device::kMaxSlices));
  }

  CudaCapacity capacity;
  unsigned multiprocessors = 0;
  std::vector<bool> started;
  std::vector<device::DeviceMemory> memory;
  device::Buffers buffers = {};
};

CudaSampler::CudaSampler(const CudaCapacity& capacity)
    : state_(std::make_unique<State>(capacity)) {}

CudaSampler::CudaSampler(CudaSampler&& other) noexcept = default;
CudaSampler& CudaSampler::operator=(CudaSampler&& other) noexcept = default;
CudaSampler::~CudaSampler() = default;

std::uint64_t CudaSampler::start(CudaStream stream, std::size_t sequence,
                                 const SamplingSettings& settings, std::span<const Token> prompt,
                                 std::uint32_t choice) {
  const base::DefaultFloatMode mode;
  const device::SequenceRef target = state_->target(sequence);
  const std::size_t vocabulary = state_->capacity.vocabulary;
  device::check_implemented(settings, sampling_settings());
  const sampling::Chain chain(settings);
  chain.check_vocabulary(vocabulary);
  state_->check_tokens("the prompt", prompt);

  device::launch_start(stream, target, device::params_of(chain, vocabulary, prompt.size(), choice));
  send_chunks<device::Bias>(device::biases_of(chain),
                            [&](const auto& chunk) { device::launch_bias(stream, target, chunk); });
  send_chunks(prompt, [&](const auto& chunk) { device::launch_push(stream, target, chunk); });
  state_->started[sequence] = true;
  return chain.seed;
}

void CudaSampler::push(CudaStream stream, std::size_t sequence, std::span<const Token> tokens) {
  const device::SequenceRef target = state_->started_target(sequence);
  state_->check_tokens("the reply", tokens);
  send_chunks(tokens, [&](const auto& chunk) { device::launch_push(stream, target, chunk); });
}

void CudaSampler::truncate(CudaStream stream, std::size_t sequence, std::size_t size) {
  device::launch_truncate(stream, state_->started_target(sequence), size);
}

void CudaSampler::pick(CudaStream stream, const CudaLogits& logits, const CudaPick& request) {
  const device::PickJob job = {
      .buffers = state_->buffers, .logits = state_->checked(logits), .request = request};
  check_pointer("tokens", request.tokens);
  check_pointer("statuses", request.statuses);
  check_range("first_sequence", request.first_sequence, 0,
              state_->capacity.sequences - logits.rows);
  device::launch_top_pick(stream, job, state_->slices(logits.rows));
  // Queued whatever the settings are now, since a graph may be replayed under others. Its slices
  // are longer, because each has a histogram to clear and merge.
  device::launch_full_pick(
      stream, job, state_->slices(logits.rows, device::kFullPickBlocksPerSm, 2 * device::kWarps));
}

void CudaSampler::raw_logprobs(CudaStream stream, const CudaLogits& logits,
                               const CudaScore& request) {
  const device::ScoreJob job = {
      .buffers = state_->buffers, .logits = state_->checked(logits), .request = request};
  check_pointer("tokens", request.tokens);
  check_pointer("logprobs", request.logprobs);
  check_range("alternatives", request.alternatives, 0, kMaxCudaAlternatives);
  if (request.alternatives > 0) {
    check_pointer("top", request.top);
  }
  device::launch_logprobs(stream, job, state_->slices(logits.rows));
}

const Token* CudaSampler::history(std::size_t sequence) const {
  return state_->buffers.tokens_of(state_->target(sequence).sequence);
}

std::string_view to_string(CudaStatus status) {
  switch (status) {
    case CudaStatus::ok:
      return "ok";
    case CudaStatus::not_started:
      return "the row's sequence has not been started";
    case CudaStatus::broken_logits:
      return "a logit is NaN or +inf: the forward pass is broken";
    case CudaStatus::no_candidate:
      return "no candidate is left: every token is -inf, masked or banned";
    case CudaStatus::history_full:
      return "the history has no room for more tokens";
    case CudaStatus::bad_rollback:
      return "the history was rolled back into its prompt, or past its end";
    case CudaStatus::bad_token:
      return "the token is outside the vocabulary";
  }
  return "unknown status";
}

}  // namespace nextok
