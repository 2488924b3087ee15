#include "cli/engine_options.h"

#include <fmt/format.h>

#include "cli/progress.h"
#include "engine/open.h"

namespace nextok::cli {
namespace {

void choose_drafts(const ModelArguments& given, EngineOptions& options) {
  DraftOptions& draft = options.draft;
  draft.tokens = given.draft_tokens.value_or(draft.tokens);
  draft.mode = given.draft_mode.value_or(draft.mode);
  if (given.draft == "none") {
    draft.source = DraftSource::none;
  } else if (given.draft == "lookup") {
    draft.source = DraftSource::lookup;
  } else if (given.draft == "") {
    throw InputError("--draft must be none, lookup or a model, and is empty");
  } else if (given.draft) {
    options.draft_model = *given.draft;
  }
}

}  // namespace

std::filesystem::path fetch(const PullArguments& source, std::vector<std::string>& warnings) {
  model::Reporter reporter = console_reporter();
  reporter.on_warning = [&](std::string_view message) { warnings.emplace_back(message); };
  std::filesystem::path gguf = model::resolve(source.model, source.weights, reporter);
  show_status("");
  return gguf;
}

Engine open_engine(const std::shared_ptr<const engine::Model>& model, const ModelArguments& given,
                   EngineOptions options, std::vector<std::string>& warnings) {
  options.runtime = given.runtime;
  options.kv = given.kv;
  options.threads = given.threads.value_or(options.threads);
  options.context = given.context.value_or(options.context);
  options.gpu_layers = given.gpu_layers;
  options.on_progress = console_reporter().on_progress;
  options.on_warning = [&](std::string_view message) { warnings.emplace_back(message); };
  options.cancel = &interrupt_flag();
  choose_drafts(given, options);
  Engine engine = engine::open(model, options);
  show_status("");

  if (options.context > model->trained_context()) {
    warnings.push_back(fmt::format("context {} is beyond the {} that the model was trained for",
                                   options.context, model->trained_context()));
  }
  if (given.gpu_layers.value_or(0) != 0 && !runtime::has_gpu()) {
    warnings.push_back(
        fmt::format("--gpu-layers {} has no effect: llama.cpp finds no GPU", *given.gpu_layers));
  }
  if (engine.info().draft.source == DraftSource::none && (given.draft_tokens || given.draft_mode)) {
    warnings.emplace_back("--draft-tokens and --draft-mode have no effect: --draft is none");
  }
  return engine;
}

}  // namespace nextok::cli
