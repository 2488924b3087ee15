#include <algorithm>
#include <iterator>
#include <memory>
#include <set>

#include "bench/complete.h"
#include "cli/bench_report.h"
#include "cli/commands/commands.h"
#include "cli/files/text_input.h"
#include "cli/flags/engine_options.h"

namespace nextok::cli {

ExitStatus run(const BenchCompleteArguments& arguments) {
  const std::string text = read_text(arguments.text, "text file");
  check_utf8(text, "the text");
  std::vector<std::string> warnings;
  const auto model = std::make_shared<const engine::Model>(fetch(arguments.model.source, warnings));
  std::string summary;
  const auto open = [&] {
    Engine engine = open_engine(model, arguments.model, {}, warnings);
    summary = engine.info().summary;
    return engine;
  };

  bench::Figures figures;
  if (const std::size_t words = arguments.words.value_or(kBenchWords); words != 0) {
    figures = bench::finish_words(open(), text, words, show_bench_progress);
  }
  if (const std::size_t depth = arguments.depth.value_or(kBenchDepth); depth != 0) {
    std::ranges::move(bench::time_keystrokes(open, text, depth, show_bench_progress),
                      std::back_inserter(figures));
  }
  if (figures.empty()) {
    throw InputError("--words and --depth are both 0, which leaves nothing to measure");
  }
  std::ranges::for_each(std::set(warnings.begin(), warnings.end()), warn);
  log(summary);
  print_figures(figures, arguments.json);
  return ExitStatus::done;
}

}  // namespace nextok::cli
