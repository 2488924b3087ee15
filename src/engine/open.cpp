#include "engine/open.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/autocomplete/last_typed.h"
#include "engine/core.h"
#include "engine/model_hash.h"
#include "engine/prompt/prompt.h"
#include "engine/scheduler/machine_memory.h"
#include "json/settings.h"
#include "model/source.h"
#include "nextok/error.h"

namespace nextok {
namespace engine {
namespace {

model::Reporter reporter_of(const EngineOptions& options) {
  return {.on_progress = options.on_progress,
          .on_warning = options.on_warning,
          .cancel = options.cancel};
}

std::shared_ptr<const Model> fetch(std::string_view name, const EngineOptions& options) {
  return std::make_shared<Model>(model::resolve(name, std::nullopt, reporter_of(options)),
                                 options.chat_template);
}

void check_same_vocabulary(const Model& target, const Model& draft) {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(
        fmt::format("the draft model {} has another vocabulary: {}", draft.path().string(), cause));
  };
  const model::Tokenizer& ours = target.tokenizer();
  const model::Tokenizer& theirs = draft.tokenizer();
  if (ours.size() != theirs.size()) {
    refuse(fmt::format("it has {} tokens, and the model has {}", theirs.size(), ours.size()));
  }
  for (Token token = 0; std::cmp_less(token, ours.size()); ++token) {
    if (ours.bytes(token) != theirs.bytes(token)) {
      refuse(fmt::format("its token {} is {:?}, and the model's is {:?}", token,
                         theirs.bytes(token), ours.bytes(token)));
    }
  }
}

std::size_t weight_bytes(const Model& model) {
  std::size_t bytes = 0;
  for (const model::Contents::Extent& tensor : model.contents().tensors) {
    bytes += tensor.bytes;
  }
  return bytes;
}

// Weights are mapped, so a model may be larger than the memory, and still needs a cache.
std::size_t default_memory(std::size_t weights) {
  const std::size_t memory = machine_memory();
  return std::max(memory / 8, (memory - std::min(memory, weights)) / 2);
}

Engine fetch_and_open(std::string_view name, const EngineOptions& options) {
  validate(options);
  const std::shared_ptr<const Model> model = fetch(name, options);
  for (const std::string& warning : model->card().warnings) {
    reporter_of(options).warn(warning);
  }
  return open(model, options);
}

}  // namespace

Engine open(std::shared_ptr<const Model> model, const EngineOptions& options) {
  validate(options);
  runtime::Options loading = {
      .threads = options.threads,
      .context = options.context != 0 ? options.context
                                      : std::min(model->trained_context(), kDefaultContext),
      .paged_context = options.context == 0 && options.full_context ? model->trained_context() : 0,
      .sequences = options.parallel,
      .gpu_layers = options.gpu_layers,
      .cancel = options.cancel,
      .runtime = options.runtime,
      .kv = options.kv,
      .kv_rotate = options.kv_rotate,
      .on_warning = options.on_warning};
  Parts parts;
  std::size_t weights = weight_bytes(*model);
  std::shared_ptr<const Model> draft;
  if (!options.draft_model.empty()) {
    draft = fetch(options.draft_model, options);
    check_same_vocabulary(*model, *draft);
    weights += weight_bytes(*draft);
    parts.draft_contents_hash = std::bind_front(
        &ModelHash::of_contents, std::make_shared<ModelHash>(*draft, options.threads));
  }
  parts.runtime = runtime::load(model->path(), loading);
  if (draft) {
    loading.context = parts.runtime->context();
    loading.paged_context = 0;
    parts.draft_runtime = runtime::load(draft->path(), loading);
  }
  parts.vocabulary = model->vocabulary();
  parts.defaults = json::resolve({.model = &model->card().settings}).sampling;
  parts.tokenize = [&tokenizer = model->tokenizer()](std::string_view text, TokenizeOptions how) {
    return tokenizer.encode(text, {.add_bos = how.add_bos,
                                   .parse_special = how.parse_special,
                                   .limits = {.cancel = how.cancel}});
  };
  const auto hash = std::make_shared<ModelHash>(*model, options.threads);
  parts.fingerprint = std::bind_front(&ModelHash::of_files, hash);
  parts.contents_hash = std::bind_front(&ModelHash::of_contents, hash);
  parts.last_typed = std::make_shared<LastTyped>(model->tokenizer());
  parts.model = std::move(model);
  EngineOptions settled = options;
  settled.cache_memory = options.cache_memory != 0 ? options.cache_memory : default_memory(weights);
  return Core::assemble(std::move(parts), settled);
}

const std::shared_ptr<const Model>& share_model(const Engine& engine) {
  const std::shared_ptr<const Model>& model = Core::of(engine).parts.model;
  if (!model) {
    throw Error("the engine was not loaded from a model file");
  }
  return model;
}

}  // namespace engine

Engine::Engine(std::string_view model, const EngineOptions& options)
    : Engine(engine::fetch_and_open(model, options)) {}

}  // namespace nextok
