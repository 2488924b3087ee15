#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/scheduler/draft_model.h"
#include "engine/scheduler/job.h"
#include "engine/scheduler/scheduler.h"
#include "engine/scheduler/submission.h"
#include "nextok/engine/engine.h"
#include "runtime/runtime.h"

namespace nextok::engine {

class EncodeCache;

// What an engine is made of. open() fills it from a GGUF file, and a test may use fakes.
struct Parts {
  std::unique_ptr<runtime::Runtime> runtime;
  std::unique_ptr<runtime::Runtime> draft_runtime = {};
  Vocabulary vocabulary = {};
  SamplingSettings defaults = {};
  std::function<std::vector<Token>(std::string_view, TokenizeOptions)> tokenize = {};
  // The hash that ties a snapshot to its model. It reads the weights, so it is called only once,
  // for the first snapshot.
  std::function<std::uint64_t()> fingerprint = {};
  // Hashes of everything in a model that decides its text, for the first system fingerprint.
  std::function<std::uint64_t(const std::atomic<bool>* cancel)> contents_hash = {};
  std::function<std::uint64_t(const std::atomic<bool>* cancel)> draft_contents_hash = {};
  // Kept here for chat and autocomplete. Core does not use them.
  std::optional<Model> model = {};
  std::shared_ptr<EncodeCache> encode_cache = {};
};

// Replaces DraftSource::automatic. Throws SettingError if a draft model or head is asked for and
// absent.
DraftOptions resolve_draft(DraftOptions draft, const runtime::Runtime& runtime,
                           bool has_draft_model);

// The state behind an Engine, which its copies and its Sequences share.
struct Core {
  // Ignores the options that concern loading.
  static Engine assemble(Parts parts, const EngineOptions& options);
  static Core& of(const Engine& engine) { return *engine.core_; }

  Core(Parts given, const EngineOptions& options);

  // From a request to a job, in job_setup.cpp. These throw InputError for what this engine cannot
  // serve.

  // Applies the defaults, chooses a seed, and truncates and heals the prompt.
  [[nodiscard]] Transcript transcript_of(const Request& request) const;
  [[nodiscard]] std::unique_ptr<Job> make_job(Transcript transcript, ConstraintMaker constraints,
                                              bool keep_rows, Owner owner);
  // What the choices of one prompt share. `sampling` may be that of another prompt with the same
  // settings, to share that too, or else null.
  [[nodiscard]] ReplySetup setup_of(const Transcript& transcript,
                                    std::shared_ptr<const SharedSampling> sampling);
  // Null unless the request asks for prompt logprobs.
  [[nodiscard]] std::shared_ptr<PromptScorer> scorer_for(const Request& request) const;

  [[nodiscard]] std::uint64_t fingerprint();
  [[nodiscard]] std::optional<std::string> system_fingerprint(const std::atomic<bool>* cancel);

  Parts parts;
  EngineInfo info;
  std::optional<std::string> draft_arithmetic;  // Read before draft_model takes the runtime.
  std::unique_ptr<DraftModel> draft_model;
  std::mutex fingerprint_mutex;
  std::optional<std::uint64_t> cached_fingerprint;
  std::mutex system_fingerprint_mutex;
  std::optional<std::string> cached_system_fingerprint;
  Scheduler scheduler;  // Last, so that its thread ends first.
};

}  // namespace nextok::engine
