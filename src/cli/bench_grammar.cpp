#include <algorithm>
#include <memory>

#include "bench/grammar.h"
#include "cli/bench_report.h"
#include "cli/commands/commands.h"
#include "cli/flags/engine_options.h"

namespace nextok::cli {

ExitStatus run(const BenchGrammarArguments& arguments) {
  std::vector<std::string> warnings;
  const auto model = std::make_shared<const engine::Model>(fetch(arguments.model.source, warnings));
  const Engine engine = open_engine(model, arguments.model, {}, warnings);
  std::ranges::for_each(warnings, warn);
  log(engine.info().summary);
  print_figures(bench::time_grammar(engine, show_bench_progress), arguments.json);
  return ExitStatus::done;
}

}  // namespace nextok::cli
