#include "cli/flags/engine_options.h"

#include <fmt/format.h>

#include <cmath>
#include <regex>

#include "cli/terminal/progress.h"
#include "engine/open.h"

namespace nextok::cli {
namespace {

// As in 512M, 1.5G or 2GiB. Every unit is a power of 1,024.
std::size_t parse_size(const std::string& text) {
  static const std::regex kSize(R"((\d{1,15}(?:\.\d{1,15})?) ?(?:([kmgt])i?)?b?)",
                                std::regex::icase);
  double bytes = 0;
  if (std::smatch match; text.size() < 64 && std::regex_match(text, match, kSize)) {
    const std::size_t power =
        match[2].matched ? std::string_view("kKmMgGtT").find(*match[2].first) / 2 + 1 : 0;
    bytes = std::ldexp(std::stod(match[1]), 10 * static_cast<int>(power));
  }
  if (bytes < 1 || bytes > 0x1p60) {
    throw InputError(
        fmt::format("--cache-memory must be a size such as 512M or 4G, not {:?}", text));
  }
  return static_cast<std::size_t>(bytes);
}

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
  if (given.cache_memory) {
    options.cache_memory = parse_size(*given.cache_memory);
  }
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
