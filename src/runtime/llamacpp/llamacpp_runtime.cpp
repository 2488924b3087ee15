#include "runtime/llamacpp/llamacpp.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "nextok/error.h"
#include "runtime/checks.h"
#include "runtime/llamacpp/llama_model.h"
#include "runtime/saved_state.h"

namespace nextok::runtime::llamacpp {
namespace {

// Tokens in one call of llama_decode. Logits change with the shape of a batch, so this is fixed.
constexpr std::uint32_t kBatchTokens = 512;
constexpr llama_state_seq_flags kPartial = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;

bool is_set(void* flag) {
  return flag != nullptr && static_cast<const std::atomic<bool>*>(flag)->load();
}

void* as_user_data(const std::atomic<bool>* flag) { return const_cast<std::atomic<bool>*>(flag); }

llama_model_ptr load_weights(const gguf::File& file, const Options& options) {
  llama_model_params params = llama_model_default_params();
  params.n_gpu_layers = options.gpu_layers.value_or(params.n_gpu_layers);
  params.progress_callback = [](float /*done*/, void* cancel) { return !is_set(cancel); };
  params.progress_callback_user_data = as_user_data(options.cancel);
  return load_llama_model(file, params);
}

ggml_type cache_element(const std::string& name, const std::string& reason) {
  for (const ggml_type type :
       {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
    if (name == ggml_type_name(type)) {
      return type;
    }
  }
  throw InputError(fmt::format(
      "kv {} needs the native runtime, but {}; llama.cpp has f32, f16, bf16, q8_0 and q4_0", name,
      reason.empty() ? "llamacpp is asked for" : reason));
}

llama_context_params context_params(std::size_t context, ggml_type cache, const Options& options) {
  check_capacity(options.sequences, llama_max_parallel_sequences(), context);
  const std::size_t threads = thread_count(options);
  llama_context_params params = llama_context_default_params();
  params.n_ctx = static_cast<std::uint32_t>(context * options.sequences);
  params.n_seq_max = static_cast<std::uint32_t>(options.sequences);
  params.n_batch = params.n_ubatch = kBatchTokens;
  params.n_threads = params.n_threads_batch = static_cast<std::int32_t>(threads);
  params.type_k = params.type_v = cache;
  if (cache == GGML_TYPE_F32) {
    // Flash attention would round the cache to f16 as it reads it.
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  }
  params.abort_callback = is_set;
  params.abort_callback_data = as_user_data(options.cancel);
  return params;
}

class LlamaRuntime final : public Runtime {
 public:
  LlamaRuntime(const gguf::File& file, const Options& options, std::string reason)
      : reason_(std::move(reason)),
        cache_(cache_element(options.kv, reason_)),
        model_(load_weights(file, options)),
        context_(options.context != 0
                     ? options.context
                     : static_cast<std::size_t>(llama_model_n_ctx_train(model_.get()))),
        cancel_(options.cancel) {
    state_ = make_llama_context(*model_, context_params(context_, cache_, options));
    if (!state_) {
      throw InputError(
          fmt::format("llama.cpp cannot run {} with a context of {} tokens and kv {}: {}",
                      file.path().string(), context_, options.kv, take_llama_error()));
    }
    if (llama_model_has_encoder(model_.get()) || llama_model_is_diffusion(model_.get()) ||
        memory() == nullptr) {
      throw InputError(fmt::format("{} is a {} model, which does not continue text token by token",
                                   file.path().string(),
                                   file.string("general.architecture").value_or("")));
    }
    sequences_.resize(options.sequences);
  }

  std::string_view name() const override { return "llamacpp"; }

  std::string summary() const override {
    return fmt::format("llamacpp (threads {}, kv {}){}{}", llama_n_threads(state_.get()),
                       cache_type(), reason_.empty() ? "" : ", because ", reason_);
  }

  std::string_view cache_type() const override { return ggml_type_name(cache_); }
  std::size_t sequences() const override { return sequences_.size(); }

  std::size_t vocabulary_size() const override {
    return static_cast<std::size_t>(llama_vocab_n_tokens(llama_model_get_vocab(model_.get())));
  }

  std::size_t context() const override { return context_; }

  std::size_t length(std::size_t sequence) const override {
    check_sequence(*this, sequence);
    return sequences_[sequence].size();
  }

  void forward(std::span<const Feed> feeds) override {
    check_feeds(*this, feeds);
    logits_.clear();
    evaluate_or_undo(feeds);
  }

  std::span<const float> logits(std::size_t row) const override {
    return logits_row(logits_, vocabulary_size(), row);
  }

  bool can_trim() const override {
    return !llama_model_is_recurrent(model_.get()) && !llama_model_is_hybrid(model_.get());
  }

  void trim(std::size_t sequence, std::size_t kept) override {
    check_trim(*this, sequence, kept);
    if (kept != length(sequence) && !remove_from(sequence, kept)) {
      // A sliding window has lost what the next token attends to, so compute that again.
      const std::vector<Token> tokens = sequences_[sequence];
      remove_from(sequence, 0);
      const Feed feed{sequence, tokens, 0};
      evaluate_or_undo({&feed, 1});
    }
  }

  bool needs_checkpoints() const override {
    return !can_trim() || llama_model_n_swa(model_.get()) > 0;
  }

  // Only the recurrent state and the sliding windows: the rest of the cache can be trimmed.
  std::vector<std::byte> checkpoint(std::size_t sequence) const override {
    check_sequence(*this, sequence);
    const auto id = static_cast<llama_seq_id>(sequence);
    std::vector<std::byte> state(llama_state_seq_get_size_ext(state_.get(), id, kPartial));
    if (llama_state_seq_get_data_ext(state_.get(), reinterpret_cast<std::uint8_t*>(state.data()),
                                     state.size(), id, kPartial) == 0) {
      throw Error("llama.cpp cannot copy a sequence's state: " + take_llama_error());
    }
    return state;
  }

  void rewind(std::size_t sequence, std::size_t kept, std::span<const std::byte> state) override {
    const auto id = static_cast<llama_seq_id>(sequence);
    const auto end = static_cast<llama_pos>(kept);
    if (kept > length(sequence) ||
        llama_state_seq_set_data_ext(state_.get(),
                                     reinterpret_cast<const std::uint8_t*>(state.data()),
                                     state.size(), id, kPartial) == 0 ||
        !llama_memory_seq_rm(memory(), id, end, -1) ||
        llama_memory_seq_pos_max(memory(), id) != end - 1) {
      throw Error(fmt::format("llama.cpp cannot go back to a checkpoint at {} tokens: {}", kept,
                              take_llama_error()));
    }
    sequences_[sequence].resize(kept);
  }

  // llama_memory_seq_cp puts its copying off until the next step, so a save or a load in between
  // would see or leave the wrong state.
  void fork(std::size_t from, std::size_t to) override { replace(to, read_state(from)); }

  std::size_t cache_bytes(std::size_t sequence) const override {
    return length(sequence) == 0
               ? 0
               : llama_state_seq_get_size(state_.get(), static_cast<llama_seq_id>(sequence));
  }

  base::ByteStream freeze(std::size_t sequence) const override {
    return seal_state(state_label(), base::stream_of(read_state(sequence)));
  }

  void load(std::size_t sequence, std::span<const std::byte> saved) override {
    replace(sequence, open_state(state_label(), saved));
  }

 private:
  llama_memory_t memory() const { return llama_get_memory(state_.get()); }

  // The format: a count of tokens, the tokens, and then llama.cpp's own state.
  std::vector<std::byte> read_state(std::size_t sequence) const {
    const std::uint64_t count = length(sequence);
    const std::size_t start = sizeof count + count * sizeof(Token);
    std::vector<std::byte> state(start + cache_bytes(sequence));
    std::memcpy(state.data(), &count, sizeof count);
    std::ranges::copy(std::as_bytes(std::span(sequences_[sequence])), state.data() + sizeof count);
    if (count != 0 &&
        llama_state_seq_get_data(state_.get(), reinterpret_cast<std::uint8_t*>(&state[start]),
                                 state.size() - start, static_cast<llama_seq_id>(sequence)) == 0) {
      throw Error("llama.cpp cannot copy a sequence's state: " + take_llama_error());
    }
    return state;
  }

  // False, with the sequence empty, if llama.cpp refuses the state.
  bool write_state(std::size_t sequence, std::span<const std::byte> state) {
    std::uint64_t count = 0;
    if (state.size() >= sizeof count) {
      std::memcpy(&count, state.data(), sizeof count);
    }
    check_fits(*this, count);
    const std::size_t start = sizeof count + count * sizeof(Token);
    remove_from(sequence, 0);
    if (count == 0 || state.size() <= start) {
      return state.size() == sizeof count && count == 0;
    }
    take_llama_error();
    if (llama_state_seq_set_data(state_.get(), reinterpret_cast<const std::uint8_t*>(&state[start]),
                                 state.size() - start, static_cast<llama_seq_id>(sequence)) == 0) {
      remove_from(sequence, 0);
      return false;
    }
    sequences_[sequence].resize(count);
    std::memcpy(sequences_[sequence].data(), &state[sizeof count], count * sizeof(Token));
    return true;
  }

  void replace(std::size_t sequence, std::span<const std::byte> state) {
    const std::vector<std::byte> before = read_state(sequence);
    if (!write_state(sequence, state)) {
      const std::string cause = take_llama_error();
      write_state(sequence, before);
      throw InputError("llama.cpp cannot use the saved state: " + cause);
    }
  }

  std::string state_label() const {
    const llama_model* model = model_.get();
    return label_state(*this, static_cast<std::size_t>(llama_model_n_layer(model)),
                       static_cast<std::size_t>(llama_model_n_embd(model)));
  }

  // llama.cpp keeps the part of a failed step that it finished.
  void evaluate_or_undo(std::span<const Feed> feeds) {
    try {
      evaluate(feeds);
    } catch (...) {
      for (const Feed& feed : feeds) {
        if (!remove_from(feed.sequence, length(feed.sequence))) {
          remove_from(feed.sequence, 0);
        }
      }
      throw;
    }
  }

  // Appends the rows that the feeds ask for to logits_, and then their tokens to sequences_.
  void evaluate(std::span<const Feed> feeds) {
    std::vector<Token> tokens;
    std::vector<llama_pos> positions;
    std::vector<llama_seq_id> owners;
    std::vector<std::int8_t> wanted;
    for (const Feed& feed : feeds) {
      for (std::size_t index = 0; index < feed.tokens.size(); ++index) {
        tokens.push_back(feed.tokens[index]);
        positions.push_back(static_cast<llama_pos>(length(feed.sequence) + index));
        owners.push_back(static_cast<llama_seq_id>(feed.sequence));
        wanted.push_back(index + feed.logit_rows >= feed.tokens.size() ? 1 : 0);
      }
    }
    std::vector<std::int32_t> owner_counts(tokens.size(), 1);
    std::vector<llama_seq_id*> owner_lists;
    owner_lists.reserve(owners.size());
    for (llama_seq_id& owner : owners) {
      owner_lists.push_back(&owner);
    }
    const std::size_t batch_size = llama_n_batch(state_.get());
    for (std::size_t start = 0; start < tokens.size(); start += batch_size) {
      decode({.n_tokens = static_cast<std::int32_t>(std::min(batch_size, tokens.size() - start)),
              .token = &tokens[start],
              .embd = nullptr,
              .pos = &positions[start],
              .n_seq_id = &owner_counts[start],
              .seq_id = &owner_lists[start],
              .logits = &wanted[start]});
    }
    for (const Feed& feed : feeds) {
      std::vector<Token>& sequence = sequences_[feed.sequence];
      sequence.insert(sequence.end(), feed.tokens.begin(), feed.tokens.end());
    }
  }

  int run(const llama_batch& batch) {
    const int status =
        has_run_ ? llama_decode(state_.get(), batch) : decode_with_checks(*state_, batch);
    has_run_ = true;
    return status;
  }

  void decode(const llama_batch& batch) {
    constexpr int kAborted = 2;
    take_llama_error();
    // A GPU ignores the abort callback, so there this check is the only one.
    const int status = is_set(as_user_data(cancel_)) ? kAborted : run(batch);
    if (status == kAborted) {
      throw Cancelled();
    }
    if (status != 0) {
      throw Error(fmt::format("llama_decode returned {}: {}", status, take_llama_error()));
    }
    for (std::int32_t index = 0; index < batch.n_tokens; ++index) {
      if (batch.logits[index] != 0) {
        const float* row = llama_get_logits_ith(state_.get(), index);
        if (row == nullptr) {
          throw Error("the model gave no logits: " + take_llama_error());
        }
        logits_.insert(logits_.end(), row, row + vocabulary_size());
      }
    }
  }

  // False if the cache is then unfit to go on from `kept`. Removing everything never fails.
  bool remove_from(std::size_t sequence, std::size_t kept) {
    const auto id = static_cast<llama_seq_id>(sequence);
    const auto end = static_cast<llama_pos>(kept);
    if (kept != 0 && !can_trim()) {
      return false;
    }
    sequences_[sequence].resize(kept);
    if (!llama_memory_seq_rm(memory(), id, end, -1)) {
      return false;
    }
    const llama_pos window = llama_model_n_swa(model_.get());
    const llama_pos first = llama_memory_seq_pos_min(memory(), id);
    return kept == 0 || first == 0 || (first > 0 && window > 0 && first <= end - window + 1);
  }

  std::string reason_;
  ggml_type cache_;
  llama_model_ptr model_;
  llama_context_ptr state_;
  bool has_run_ = false;
  std::size_t context_;
  const std::atomic<bool>* cancel_;
  std::vector<std::vector<Token>> sequences_;
  std::vector<float> logits_;  // A copy, since a step may take several calls of llama_decode.
};

}  // namespace

bool is_built() { return true; }

bool has_gpu() {
  start_llama();
  return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) != nullptr ||
         ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU) != nullptr;
}

bool has_vector_kernels() {
#ifdef __x86_64__
  start_llama();
  // llama.cpp writes this text into one static string.
  static const bool has_avx2 =
      std::string_view(llama_print_system_info()).find("AVX2 = 1") != std::string_view::npos;
  return has_avx2 || !__builtin_cpu_supports("avx2");
#else
  return true;  // Every build for 64-bit Arm has NEON.
#endif
}

std::unique_ptr<Runtime> load(const gguf::File& file, const Options& options, std::string reason) {
  return std::make_unique<LlamaRuntime>(file, options, std::move(reason));
}

}  // namespace nextok::runtime::llamacpp
