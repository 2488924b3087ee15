#include "nextok/engine/complete.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/commands/reply_report.h"
#include "cli/files/text_input.h"
#include "cli/flags/engine_options.h"
#include "cli/terminal/ghost_editor.h"
#include "cli/terminal/reply_printer.h"
#include "engine/autocomplete/typed_prompt.h"
#include "json/logprobs.h"
#include "json/settings.h"
#include "json/table.h"

namespace nextok::cli {
namespace {

using Warnings = std::vector<std::string>;

// Piped text comes first, and the argument or the file goes on from it.
std::string read_typed(const CompleteArguments& arguments, Warnings& warnings) {
  const bool is_named = arguments.text || arguments.text_file || arguments.interactive;
  if (!is_named && isatty(STDIN_FILENO) != 0) {
    throw InputError("give a text: as an argument, with --text-file, or on standard input");
  }
  std::string text;
  const auto append = [&](const std::string& path) {
    // The editor gives the whole text back at its end.
    if (!arguments.keep_end || arguments.interactive) {
      text += read_text(path, "text file");
      return;
    }
    const TextEnd end = read_text_end(path, "text file");
    if (end.unread_bytes != 0) {
      text.clear();
      warnings.push_back(fmt::format("the first {} bytes of {} are skipped", end.unread_bytes,
                                     path == "-" ? "standard input" : path));
    }
    text += end.text;
  };
  if (!is_named || has_piped_text({&arguments.text_file, 1})) {
    append("-");
  }
  if (arguments.text_file) {
    append(*arguments.text_file);
  }
  text += arguments.text.value_or("");
  return text;
}

// As for generate, but that the reply's settings have the defaults of CompleteOptions.
json::Resolved resolve(const json::Json& request, const json::Json* card) {
  const json::Json defaults = json::write_table(decode_settings(), CompleteOptions().settings);
  json::Resolved resolved =
      json::resolve({.request = &request, .server = &defaults, .model = card});
  for (auto& [name, source] : resolved.sources) {
    source = source == json::Source::server ? json::Source::fallback : source;
  }
  return resolved;
}

// Sizes the context to the text. A text or suffix that cannot be read fails before the weights
// load.
EngineOptions plan_engine(const CompleteArguments& arguments, const engine::Model& model,
                          std::string_view text, const CompleteOptions& options) {
  std::size_t tokens = 0;
  if (!arguments.interactive || !text.empty() || options.suffix) {
    tokens = engine::typed_prompt(model.tokenizer(), text, options,
                                  arguments.model.context.value_or(model.trained_context()))
                 .tokens.size();
  }
  std::optional<std::size_t> max_tokens;
  if (options.settings.max_tokens >= 0) {
    max_tokens = static_cast<std::size_t>(options.settings.max_tokens);
  }
  return {.context = engine::default_context(model.trained_context(), tokens, max_tokens),
          .parallel = options.candidates};
}

json::Json candidate_json(const Candidate& candidate) {
  const json::Json whole = reply_json({}, candidate.reply);
  json::Json report = {{"confidence", candidate.confidence},
                       {"replaced_bytes", candidate.reply.replaced_bytes}};
  for (const char* key : {"text", "tokens", "finish_reason", "logprobs"}) {
    if (whole.contains(key)) {
      report[key] = whole[key];
    }
  }
  return report;
}

const Candidate& best_of(const Completion& completion) {
  return (completion.candidates.empty() ? completion.withheld : completion.candidates).front();
}

json::Json completion_json(const Completion& completion) {
  Candidate best = best_of(completion);
  const std::size_t generated = best.reply.tokens.size();
  json::Json report = reply_json(completion.prompt, best.reply);
  if (completion.candidates.empty()) {
    best.reply.text.clear();
    best.reply.tokens.clear();
    best.reply.replaced_bytes = 0;
    best.reply.logprobs.reset();
    report.erase("logprobs");
  }
  report.update(candidate_json(best));
  report["usage"]["completion_tokens"] = generated;
  json::Json& list = report["candidates"] = json::Json::array();
  std::ranges::transform(completion.candidates, std::back_inserter(list), candidate_json);
  report["withheld"] = completion.withheld.size();
  return report;
}

void print_candidates(const Completion& completion) {
  for (const Candidate& candidate : completion.candidates) {
    print(candidate.text);
    ReplyPrinter().finish(candidate.reply);
  }
}

}  // namespace

ExitStatus run(const CompleteArguments& arguments) {
  // What can be refused without the model is, before a download that may take minutes.
  simd_target();
  const json::Json request = to_request(arguments.settings, arguments.logprobs);
  CompleteOptions options = {.suffix = arguments.suffix,
                             .candidates = arguments.candidates.value_or(1),
                             .min_confidence = arguments.min_confidence,
                             .keep_end = arguments.keep_end || arguments.interactive,
                             .settings = resolve(request, nullptr).decoding,
                             .cancel = &interrupt_flag()};
  validate(options);
  if (arguments.interactive) {
    check_can_edit(options);
  }
  Warnings warnings;
  const std::string text = read_typed(arguments, warnings);

  const auto model = std::make_shared<const engine::Model>(fetch(arguments.model.source, warnings));
  json::Resolved settings = resolve(request, &model->card().settings);
  const Sampler sampler(settings.sampling);
  sampler.check_vocabulary(model->tokenizer().size());
  settings.sampling.seed = sampler.seed();
  options.sampling = settings.sampling;
  const Engine engine =
      open_engine(model, arguments.model, plan_engine(arguments, *model, text, options), warnings);
  for (const Warnings& more : {model->card().warnings, settings.warnings}) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  }
  std::ranges::for_each(warnings, warn);
  if (arguments.interactive) {
    edit_with_ghost_text(engine, text, options);
    return ExitStatus::done;
  }

  const Completion completion = complete(engine, text, options);
  for (const std::string& warning : completion.warnings) {
    warn(warnings.emplace_back(warning));
  }
  if (arguments.json) {
    json::Json report = completion_json(completion);
    describe_engine(engine, report);
    report["settings"] = json::report(settings);
    report["warnings"] = warnings;
    print(json::dump(report) + "\n");
  } else {
    print_candidates(completion);
  }
  const Candidate& best = best_of(completion);
  const std::size_t withheld = completion.withheld.size();
  log(fmt::format("confidence {:.3g}{} | {} | {}", best.confidence,
                  withheld == 0 ? "" : fmt::format(", {} withheld", withheld),
                  closing_line(settings.sampling, best.reply), engine.info().summary));
  return ExitStatus::done;
}

}  // namespace nextok::cli
