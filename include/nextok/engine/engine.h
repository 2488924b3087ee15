#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/decode/vocabulary.h"
#include "nextok/engine/model.h"
#include "nextok/engine/options.h"
#include "nextok/engine/request.h"
#include "nextok/engine/sequence.h"
#include "nextok/log_level.h"
#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok {

namespace engine {
struct Core;
}

struct EngineInfo {
  std::string runtime;  // native or llamacpp.
  std::string summary;  // One line for a log.
  std::string kv;
  std::size_t context = 0;
  std::size_t parallel = 0;
  std::size_t row_size = 0;      // Logits a row, which may be more than the vocabulary has tokens.
  DraftOptions draft;            // With what `automatic` came to.
  std::size_t cache_memory = 0;  // In bytes, less a draft model's share.
  // The longest that a sequence can be: the context, or less if cache_memory holds no more.
  std::size_t max_sequence_tokens = 0;
};

struct EngineCounters {
  // Since the engine was made.
  std::uint64_t steps = 0;             // Forward passes.
  std::uint64_t evaluated_tokens = 0;  // Given to the model: prompts, replies and drafts.
  std::uint64_t cached_tokens = 0;     // Prompt tokens that a cache already held.
  std::uint64_t generated_tokens = 0;
  std::uint64_t evictions = 0;
  // Now.
  std::size_t running = 0;  // In the last step.
  std::size_t waiting = 0;  // For their turn, or for memory.
  std::size_t idle_cache_bytes = 0;
  std::size_t cache_bytes = 0;  // Busy and idle. llama.cpp's busy ones are not counted.
};

// A loaded model, and the thread that decodes for it. Any thread may call it, and copies share it.
class Engine {
 public:
  // `model` is a GGUF file, a folder with a safetensors checkpoint, or `owner/name` or
  // `owner/name:file.gguf` on the Hugging Face hub. Throws InputError.
  explicit Engine(std::string_view model, const EngineOptions& options = {});

  // The same for a model that is open already, and has its `weights`, its `chat_template` and
  // its `reply_format`.
  explicit Engine(const Model& model, const EngineOptions& options = {});

  [[nodiscard]] const Model& model() const;
  [[nodiscard]] const EngineInfo& info() const;
  [[nodiscard]] const Vocabulary& vocabulary() const;
  [[nodiscard]] EngineCounters counters() const;

  // Two engines with the same fingerprint give the same text for a request and seed, on any CPU.
  // There is none on llama.cpp, whose logits move with the batch. The first call reads the weights,
  // and throws Cancelled if `cancel` is set meanwhile.
  [[nodiscard]] std::optional<std::string> system_fingerprint(
      const std::atomic<bool>* cancel = nullptr) const;

  [[nodiscard]] std::vector<Token> tokenize(std::string_view text,
                                            TokenizeOptions options = {}) const;

  // The settings that the model's makers recommend, over nextok's own.
  [[nodiscard]] const SamplingSettings& defaults() const;

  // A request to continue this text, with defaults() as its sampling settings.
  [[nodiscard]] Request request(std::string_view text, TokenizeOptions options = {}) const;

  // An empty one.
  [[nodiscard]] Sequence sequence() const;

  // Evaluates the prompt into a cache, for later requests to start from, and picks nothing. The
  // reply has counts and warnings, and no text.
  Reply prefill(const Request& request) const;

  // Streams a reply. What `on_step` throws ends this reply alone, and is thrown again here.
  Reply generate(const Request& request, const StepCallback& on_step = {}) const;

  // The same for several choices, which share one prefill and are decoded as a batch.
  std::vector<Reply> generate(const Request& request, std::size_t choices,
                              const StepCallback& on_step = {}) const;

 private:
  friend struct engine::Core;

  explicit Engine(std::shared_ptr<engine::Core> core);

  std::shared_ptr<engine::Core> core_;
};

// Whether the build has llama.cpp, which runs the models that the native runtime cannot.
bool has_llama_cpp();

// From now on, `listener` gets each line that llama.cpp logs, on whichever thread logs it, and must
// not throw. By default, and with null, those lines are dropped.
void listen_to_llama(void (*listener)(LogLevel level, const std::string& line));

}  // namespace nextok
