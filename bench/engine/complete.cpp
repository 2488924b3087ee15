#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>

#include "bench/benchmarks.h"
#include "bench/engine/cut_words.h"
#include "bench/engine/keystrokes.h"
#include "bench/engine/typist.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "cli/files/text_input.h"
#include "nextok/error.h"

namespace nextok::bench {
namespace {

constexpr std::size_t kDefaultWords = 300;
constexpr std::size_t kDefaultTypedTokens = 1000;
constexpr std::size_t kDefaultTypedBytes = 2000;

struct CompleteArguments {
  cli::ModelArguments model;
  std::string text;
  std::optional<std::size_t> words;
  std::optional<std::size_t> typed;
  std::optional<std::size_t> depth;
  bool json = false;
};

cli::ExitStatus run(const CompleteArguments& arguments) {
  const std::string text = cli::read_text(arguments.text, "text file");
  cli::check_utf8(text, "the text");
  EngineFactory engines(arguments.model);
  Figures figures;
  if (const std::size_t words = arguments.words.value_or(kDefaultWords); words != 0) {
    const Engine engine = engines.open();
    figures = finish_words(engine, text, words);
    std::ranges::move(judge_confidence(engine, text, words), std::back_inserter(figures));
  }
  if (const std::size_t bytes = arguments.typed.value_or(kDefaultTypedBytes); bytes != 0) {
    std::ranges::move(simulate_typist(engines.open(), text, bytes), std::back_inserter(figures));
  }
  if (const std::size_t depth = arguments.depth.value_or(kDefaultTypedTokens); depth != 0) {
    std::ranges::move(time_keystrokes(engines, text, depth), std::back_inserter(figures));
  }
  if (figures.empty()) {
    throw InputError("--words, --typed and --depth are all 0, which leaves nothing to measure");
  }
  engines.log_warnings();
  engines.log_summary();
  print_figures(figures, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_complete(cli::Command& bench) {
  cli::Command command = bench.subcommand(
      "complete", "Autocomplete: words finished, confidence, keys saved and latency");
  auto& out = bind_benchmark<CompleteArguments>(command);
  command.text("--text", out.text, "FILE", "Ordinary prose").require();
  command.integer("--words", out.words, 0, cli::kAnyInteger,
                  fmt::format("Words to cut and finish; 0 skips them [default {}]", kDefaultWords));
  command.integer("--typed", out.typed, 0, cli::kAnyInteger,
                  fmt::format("Bytes that a simulated typist enters; 0 skips them [default {}]",
                              kDefaultTypedBytes));
  command.integer(
      "--depth", out.depth, 0, cli::kAnyInteger,
      fmt::format("Tokens before the timed keys; 0 skips them [default {}]", kDefaultTypedTokens));
  add_engine_flags(command, out.model);
}

}  // namespace nextok::bench
