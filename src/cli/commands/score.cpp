#include "nextok/engine/score.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "cli/commands/commands.h"
#include "cli/flags/shared.h"

namespace nextok::cli {
namespace {

// The prompt is given as for `generate`.
struct ScoreArguments : GenerateArguments {
  std::vector<std::string> candidates;
};

ExitStatus run(const ScoreArguments& arguments) {
  check_raw(arguments);
  ModelLoader loader(arguments.model);
  ScoreRequest request = {.candidates = arguments.candidates,
                          .options = read_options(arguments.options),
                          .cancel = &interrupt_flag()};
  std::string text = read_prompt(arguments);

  const Model model = loader.open_model();
  std::vector<std::string>& warnings = loader.warnings();
  request.prompt = to_prompt(arguments, model, std::move(text), warnings);
  const PreparedScores prepared =
      prepare_scores(model, std::move(request), {.context = loader.options().context});
  std::ranges::copy(prepared.warnings, std::back_inserter(warnings));
  const Engine engine = loader.open_engine(model, {.context = prepared.context});
  std::ranges::for_each(warnings, warn);

  const Scores scores = score(engine, prepared);
  if (arguments.json) {
    const std::optional<std::string> fingerprint = engine.system_fingerprint();
    json::Json report = scores_json(scores);
    report["runtime"] = engine.info().runtime;
    report["system_fingerprint"] = fingerprint ? json::Json(*fingerprint) : json::Json();
    report["warnings"] = warnings;
    print(json::dump(report) + "\n");
    return ExitStatus::done;
  }
  for (const Score& each : scores.candidates) {
    print(
        fmt::format("{:.4f}\t{:.4f}\t{}\n", each.probability, each.logprob, json::dump(each.text)));
  }
  return ExitStatus::done;
}

}  // namespace

void add_score(Command& app) {
  Command command = app.subcommand("score", "How likely each of some answers to a prompt is");
  command.footer("Each line of the output has a candidate's probability, logprob and text.");
  auto& out = command.bind<ScoreArguments>();
  const Flag prompt =
      command.text("PROMPT", out.prompt, "", "The prompt, which follows any piped text");
  command.text("--prompt-file", out.prompt_file, "FILE", "Read the prompt from a file")
      .exclude(prompt);
  command.texts("--candidate", out.candidates, "A text to score; give the flag once for each")
      .require();
  command.toggle("--raw", out.raw, "The candidates follow the prompt, with no chat template");
  command.toggle("--json", out.json, "Print one JSON object");
  add_options<RequestOptions>(command, "Request", out.options, {"parse_special"});
  add_options<ChatOptions>(command, "Chat", out.options,
                           {"system", "tools", "reasoning_effort", "chat_template_kwargs"});
  add_model(command, out.model,
            {"weights", "runtime", "kv", "kv_rotate", "threads", "context", "gpu_layers",
             "parallel", "prefill_chunk", "cache_memory", "chat_template", "reply_format"});
}

}  // namespace nextok::cli
