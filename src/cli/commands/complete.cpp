#include "nextok/engine/complete.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/commands/reply_report.h"
#include "cli/files/text_input.h"
#include "cli/terminal/ghost_editor.h"
#include "cli/terminal/reply_printer.h"

namespace nextok::cli {
namespace {

using Warnings = std::vector<std::string>;

// Piped text comes first, and the argument or the file goes on from it.
std::string read_typed(const CompleteArguments& arguments, bool keeps_end, Warnings& warnings) {
  const bool is_named = arguments.text || arguments.text_file || arguments.interactive;
  if (!is_named && isatty(STDIN_FILENO) != 0) {
    throw InputError("give a text: as an argument, with --text-file, or on standard input");
  }
  std::string text;
  const auto append = [&](const std::string& path) {
    // The editor gives the whole text back at its end.
    if (!keeps_end || arguments.interactive) {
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

void print_candidates(const Completion& completion) {
  for (const Candidate& candidate : completion.candidates) {
    print(candidate.text);
    ReplyPrinter().finish(candidate.reply);
  }
}

}  // namespace

ExitStatus run(const CompleteArguments& arguments) {
  // What can be refused without the model is, before a download that may take minutes.
  ModelLoader loader(arguments.model);
  Options named = read_options(arguments.options, arguments.logprobs);
  const CompleteOptions asked = {.suffix = arguments.suffix,
                                 .candidates = arguments.candidates.value_or(1),
                                 .min_confidence = arguments.min_confidence,
                                 .keep_end = arguments.interactive,
                                 .cancel = &interrupt_flag()};
  validate(asked);
  if (arguments.interactive) {
    check_can_edit(named.part<DecodeSettings>());
  }
  Warnings& warnings = loader.warnings();
  const std::string text = read_typed(arguments, named.get(&RequestOptions::keep_end), warnings);

  const Model model = loader.open_model();
  const PreparedCompletion prepared = prepare_completion(model, asked, std::move(named));
  const CompleteOptions& options = prepared.options;
  // An editor may start empty, where there is nothing to complete yet.
  const std::string_view sample =
      arguments.interactive && text.empty() ? "a" : std::string_view(text);
  const Engine engine = loader.open_engine(
      model, {.context = context_for(model, sample, options, loader.options().context),
              .parallel = options.candidates});
  std::ranges::copy(prepared.warnings, std::back_inserter(warnings));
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
    print_report(completion_json(completion), engine, prepared.settings, warnings);
  } else {
    print_candidates(completion);
  }
  const Candidate& best = completion.best();
  const std::size_t withheld = completion.withheld.size();
  log(fmt::format("confidence {:.3g}{} | {} | {}", best.confidence,
                  withheld == 0 ? "" : fmt::format(", {} withheld", withheld),
                  closing_line(prepared.settings, best.reply), engine.info().summary));
  return ExitStatus::done;
}

}  // namespace nextok::cli
