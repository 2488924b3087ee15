#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "bench/runtime.h"
#include "cli/commands/commands.h"
#include "cli/terminal/progress.h"
#include "json/text.h"

namespace nextok::cli {
namespace {

constexpr std::size_t kDefaultDepth = 4000;

std::string as_json(std::span<const bench::StepTiming> steps) {
  json::Json list = json::Json::array();
  for (const bench::StepTiming& step : steps) {
    list.push_back({{"case", step.name},
                    {"sequences", step.sequences},
                    {"tokens", step.tokens},
                    {"depth", step.depth},
                    {"step_ms", step.milliseconds},
                    {"tokens_per_second", step.tokens_per_second()},
                    {"cache_bytes", step.cache_bytes}});
  }
  return json::dump(list) + "\n";
}

std::string as_table(std::span<const bench::StepTiming> steps) {
  std::string table = "case         sequences  tokens   depth    step ms   tokens/s\n";
  for (const bench::StepTiming& step : steps) {
    table += fmt::format("{:<12}{:>10}{:>8}{:>8}{:>11.2f}{:>11.1f}\n", step.name, step.sequences,
                         step.tokens, step.depth, step.milliseconds, step.tokens_per_second());
  }
  return table;
}

}  // namespace

ExitStatus run(const BenchRuntimeArguments& arguments) {
  const ModelArguments& given = arguments.model;
  const bench::RuntimeTimings timings = bench::time_runtime(
      model::resolve(given.source.model, given.source.weights, console_reporter()),
      {.threads = given.threads.value_or(0),
       .gpu_layers = given.gpu_layers,
       .cancel = &interrupt_flag(),
       .runtime = given.runtime,
       .kv = given.kv},
      arguments.depth.value_or(kDefaultDepth), [](std::string_view task) {
        if (has_status_line()) {
          show_status(fmt::format("timing {}", task));
        }
      });
  log(timings.runtime);
  print(arguments.json ? as_json(timings.steps) : as_table(timings.steps));
  return ExitStatus::done;
}

}  // namespace nextok::cli
