#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_stream.h"
#include "nextok/error.h"
#include "nextok/token.h"
#include "runtime/paging.h"

namespace nextok::runtime {

inline constexpr std::array<std::string_view, 3> kRuntimes = {"auto", "native", "llamacpp"};
// The affine types are the native runtime's alone, and q8_0 and q4_0 are llama.cpp's.
inline constexpr std::array<std::string_view, 7> kCacheTypes = {
    "f32", "f16", "bf16", "affine8", "affine4", "q8_0", "q4_0"};

struct Options {
  std::size_t threads = 0;        // 0 is one for each core.
  std::size_t context = 0;        // Tokens per sequence; 0 is the model's own limit.
  std::size_t paged_context = 0;  // If not 0, it replaces `context` where caches are paged.
  std::size_t sequences = 1;
  std::optional<int> gpu_layers = {};  // -1 is all; by default, llama.cpp's choice.
  // When it becomes true, loading and forward() throw Cancelled soon.
  const std::atomic<bool>* cancel = nullptr;
  // auto is native where that supports the file and the cache type, and no GPU is in use.
  std::string runtime = "auto";
  std::string kv = "f16";
  bool kv_rotate = true;  // Whether an affine cache rotates keys and values before quantising.
  // How many tokens trim() can take back in the native runtime's windowed and recurrent layers.
  std::size_t rollback = 64;
  bool draft_head = false;  // Whether to run the file's head for multi-token prediction, if any.
  std::filesystem::path draft_head_file = {};                     // A head to run in its place.
  std::function<void(std::string_view message)> on_warning = {};  // Called only while loading.
};

// New tokens for one sequence.
struct Feed {
  std::size_t sequence = 0;  // Below Runtime::sequences(), and at most once in a step.
  std::span<const Token> tokens;
  std::size_t logit_rows = 1;  // How many of the last tokens need their logits.
};

// A saved sequence is sound and of this model, but was evaluated in another way: with or without a
// draft head, or with other rotary factors. Its tokens have to be evaluated again.
class StaleState : public InputError {
 public:
  using InputError::InputError;
};

// A loaded model and the caches of its sequences. One thread uses it at a time.
class Runtime {
 public:
  Runtime() = default;
  Runtime(const Runtime&) = delete;
  Runtime(Runtime&&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  Runtime& operator=(Runtime&&) = delete;
  virtual ~Runtime() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  // One line for a log: which runtime this is, how it is set up and, for a fallback, why.
  [[nodiscard]] virtual std::string summary() const = 0;
  [[nodiscard]] virtual std::string_view cache_type() const = 0;
  // A name for everything that decides the logits, besides the model and the tokens. There is none
  // if they also depend on the batch or the CPU. Any thread may call this.
  [[nodiscard]] virtual std::optional<std::string> arithmetic() const { return std::nullopt; }
  [[nodiscard]] virtual std::size_t sequences() const = 0;
  [[nodiscard]] virtual std::size_t vocabulary_size() const = 0;
  [[nodiscard]] virtual std::size_t context() const = 0;

  // None if every cache was allocated whole at the start.
  [[nodiscard]] virtual std::optional<Paging> paging() const { return std::nullopt; }
  // Adds an empty sequence to a runtime that has paging, and returns its index.
  virtual std::size_t add_sequence() { throw Error("this runtime cannot add a sequence"); }

  // How many tokens a sequence's cache holds.
  [[nodiscard]] virtual std::size_t length(std::size_t sequence) const = 0;

  // Evaluates feeds of any length as one step. Throws InputError, with every cache as it was, for
  // an id outside the vocabulary or a sequence that would outgrow the context. After any other
  // failure, Cancelled included, a cache that cannot be trimmed that far is empty: ask length().
  virtual void forward(std::span<const Feed> feeds) = 0;

  // A row that the last step was asked for, counted through its feeds in order. It stays valid
  // until the next step.
  [[nodiscard]] virtual std::span<const float> logits(std::size_t row) const = 0;

  // Calls body(item) for each item below `items`, on the threads of the forward pass if the runtime
  // can lend them. The body must not throw.
  virtual void for_each(std::size_t items, const std::function<void(std::size_t)>& body) {
    for (std::size_t item = 0; item < items; ++item) {
      body(item);
    }
  }

  // False for models whose state cannot go back; those still trim to 0.
  [[nodiscard]] virtual bool can_trim() const = 0;
  // Otherwise trim() takes 0, or a length from this one up. It is above 0 once a window or a
  // recurrent layer has let go of old tokens. A fork keeps its place, and so is a checkpoint.
  [[nodiscard]] virtual std::size_t shortest_trim(std::size_t /*sequence*/) const { return 0; }
  virtual void trim(std::size_t sequence, std::size_t length) = 0;

  // True where trim() is refused, or may have to evaluate the kept tokens again. There, rewind()
  // goes back to a checkpoint that was taken at that length, of this sequence or of one that it was
  // forked or loaded from. If that throws, trim the sequence to 0.
  [[nodiscard]] virtual bool needs_checkpoints() const { return !can_trim(); }
  [[nodiscard]] virtual std::vector<std::byte> checkpoint(std::size_t sequence) const {
    return save(sequence);
  }
  virtual void rewind(std::size_t sequence, std::size_t /*length*/,
                      std::span<const std::byte> checkpoint) {
    load(sequence, checkpoint);
  }

  // Makes `to` an independent copy of `from`. The native runtime shares pages, and copies none.
  virtual void fork(std::size_t from, std::size_t to) = 0;

  // The size of what a sequence's tokens have stored, whether or not a fork shares it.
  [[nodiscard]] virtual std::size_t cache_bytes(std::size_t sequence) const = 0;

  // A sequence's saved bytes, for any thread to write later. The native runtime copies no page.
  [[nodiscard]] virtual base::ByteStream freeze(std::size_t sequence) const = 0;
  [[nodiscard]] std::vector<std::byte> save(std::size_t sequence) const {
    return base::collect(freeze(sequence));
  }
  // Replaces a sequence with a saved one. Throws InputError, with the sequence as it was, for bytes
  // that are damaged, too long for the context, or from another runtime, cache type or shape of
  // model. Telling models of one shape apart is left to the caller.
  virtual void load(std::size_t sequence, std::span<const std::byte> saved) = 0;

  // Multi-token prediction. After begin_drafts(), each draft() adds a token beyond the sequence's
  // end, without changing the sequence, and gives the head's logits for the next. They last until
  // the next call. There are none for an empty sequence, or after a step.
  [[nodiscard]] virtual bool has_draft_head() const { return false; }
  virtual void begin_drafts(std::size_t /*sequence*/) {}
  virtual std::span<const float> draft(Token /*token*/) { return {}; }
};

// Whether there is a GPU for Options::gpu_layers to use.
bool has_gpu();

// Whether a GGUF holds only a draft head, for Options::draft_head_file.
bool is_draft_head(const std::filesystem::path& gguf);

// Throws InputError for a file that is missing, damaged, or not a model that can be run, and for
// options that the runtime cannot serve.
std::unique_ptr<Runtime> load(const std::filesystem::path& gguf, const Options& options);

}  // namespace nextok::runtime
