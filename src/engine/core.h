#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/scheduler/batch.h"
#include "engine/scheduler/decoder.h"
#include "engine/scheduler/draft_model.h"
#include "engine/scheduler/job.h"
#include "nextok/engine/engine.h"
#include "runtime/runtime.h"

namespace nextok::engine {

class LastTyped;
class Model;

// What an engine is made of. open() fills it from a GGUF file, and a test may use fakes.
struct Parts {
  std::unique_ptr<runtime::Runtime> runtime;
  std::unique_ptr<runtime::Runtime> draft_runtime = {};
  Vocabulary vocabulary = {};
  SamplingSettings defaults = {};
  std::function<std::vector<Token>(std::string_view, TokenizeOptions)> tokenize = {};
  // Of the weights. It is called for the first snapshot, and not before.
  std::function<std::uint64_t()> fingerprint = {};
  // Of all in a model that decides its text. They are called for the first system fingerprint.
  std::function<std::uint64_t(const std::atomic<bool>* cancel)> contents_hash = {};
  std::function<std::uint64_t(const std::atomic<bool>* cancel)> draft_contents_hash = {};
  // For the layers above, which the engine does not read.
  std::shared_ptr<const Model> model = {};
  std::shared_ptr<LastTyped> last_typed = {};
};

// Throws SettingError.
void validate(const EngineOptions& options);

// What an Engine and its Sequences share.
struct Core {
  // Of the options, those that concern loading are not read.
  static Engine assemble(Parts parts, const EngineOptions& options);
  static Core& of(const Engine& engine) { return *engine.core_; }

  Core(Parts given, const EngineOptions& options);

  // These throw InputError for what this engine cannot serve.
  [[nodiscard]] Transcript transcript_of(const Request& request) const;
  [[nodiscard]] std::unique_ptr<Job> make_job(Transcript transcript, ConstraintMaker constraints,
                                              bool keep_rows, Owner owner);
  // For the jobs of one prompt. `sampling` is null, or that of a prompt with the same settings.
  [[nodiscard]] ReplySetup setup_of(const Transcript& transcript,
                                    std::shared_ptr<const SharedSampling> sampling);
  [[nodiscard]] std::shared_ptr<PromptScorer> scorer_for(const Request& request) const;

  [[nodiscard]] std::uint64_t fingerprint();
  [[nodiscard]] std::optional<std::string> system_fingerprint(const std::atomic<bool>* cancel);

  Parts parts;
  EngineInfo info;
  std::optional<std::string> draft_arithmetic;  // Before draft_model, which takes the runtime.
  std::unique_ptr<DraftModel> draft_model;
  std::mutex fingerprint_mutex;
  std::optional<std::uint64_t> known_fingerprint;
  std::mutex system_fingerprint_mutex;
  std::optional<std::string> known_system_fingerprint;
  Decoder decoder;  // Last, so that its thread ends first.
};

// Hands out the steps of jobs, each with its job's index, until all have finished. A job
// that gave its last step, or whose step was declined, leaves the decoder and goes to `on_end`.
void stream(Decoder& decoder, std::span<Job* const> jobs, const Batch::Callback& on_step,
            const std::function<void(std::size_t index)>& on_end = {});

// For a caller that tells replies apart by Step::choice. It refers to `on_step`.
Batch::Callback without_index(const StepCallback& on_step);

// Ends a job that is not submitted after the steps that were handed out.
Reply conclude(Job& job);

}  // namespace nextok::engine
