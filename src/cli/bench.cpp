#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "bench/decode_loop.h"
#include "bench/rows.h"
#include "bench/sampler.h"
#include "bench/speculation.h"
#include "cli/bench_report.h"
#include "cli/commands/commands.h"
#include "cli/flags/engine_options.h"
#include "cli/terminal/progress.h"
#include "json/text.h"
#include "nextok/sampling/sampler.h"

namespace nextok::cli {
namespace {

json::Json to_json(const bench::SamplerTiming& timing) {
  return {{"case", timing.name},
          {"rows", timing.rows},
          {"vocab", timing.vocabulary},
          {"nextok_us", timing.nextok},
          {"nextok_mean_us", timing.nextok_mean},
          {"nextok_p99_us", timing.nextok_p99},
          {"floor_us", timing.floor},
          {"llama_us", timing.llama ? json::Json(*timing.llama) : json::Json()}};
}

std::string to_table(const std::vector<bench::SamplerTiming>& timings) {
  constexpr std::string_view kRow = "{:<19}{:<7}{:>7}{:>10}{:>10}{:>8}{:>8}{:>8}{:>11}{:>9}\n";
  std::string table = fmt::format(kRow, "case", "rows", "vocab", "floor us", "median us", "x floor",
                                  "mean x", "p99 x", "llama us", "speed-up");
  const auto number = [](double value) {
    return fmt::format("{:.{}f}", value, value < 10 ? 2 : 1);
  };
  for (const bench::SamplerTiming& each : timings) {
    table += fmt::format(
        kRow, each.name, each.rows, each.vocabulary, number(each.floor), number(each.nextok),
        number(each.nextok / each.floor), number(each.nextok_mean / each.floor),
        number(each.nextok_p99 / each.floor), each.llama ? number(*each.llama) : "",
        each.llama ? number(*each.llama / each.nextok) : "");
  }
  return table;
}

std::optional<Engine> speculating_engine(const BenchDecodeArguments& arguments) {
  if (!arguments.model) {
    return std::nullopt;
  }
  if (arguments.draft == "none") {
    throw InputError("--draft must be lookup or a model here, not none");
  }
  ModelArguments given;
  given.threads = arguments.threads;
  given.draft = arguments.draft.value_or("lookup");
  const auto model = std::make_shared<const engine::Model>(
      model::resolve(*arguments.model, std::nullopt, console_reporter()));
  std::vector<std::string> warnings;
  Engine engine = open_engine(model, given, {.parallel = 1}, warnings);
  std::ranges::for_each(warnings, warn);
  return engine;
}

}  // namespace

ExitStatus run(const BenchSamplerArguments& arguments) {
  const std::string_view kernels = simd_target();
  std::vector<bench::RowSet> sets = bench::synthetic_rows();
  if (arguments.model) {
    const auto gguf = model::resolve(*arguments.model, std::nullopt, console_reporter());
    show_bench_progress("the model's rows");
    sets.push_back(bench::real_rows(
        gguf, *runtime::load(gguf, {.context = 256, .cancel = &interrupt_flag()})));
  }
  const std::vector<bench::SamplerTiming> timings = bench::time_sampler(sets, show_bench_progress);
  log(fmt::format("{} kernels, one thread", kernels));
  json::Json list = json::Json::array();
  std::ranges::transform(timings, std::back_inserter(list), to_json);
  print(arguments.json ? json::dump(list) + "\n" : to_table(timings));
  return ExitStatus::done;
}

ExitStatus run(const BenchDecodeArguments& arguments) {
  simd_target();
  const std::optional<Engine> engine = speculating_engine(arguments);
  bench::Figures figures = bench::time_decode_loop(show_bench_progress);
  std::ranges::move(bench::time_masks(show_bench_progress), std::back_inserter(figures));
  if (engine) {
    std::ranges::move(
        bench::time_speculation(*engine, engine->info().draft.source, show_bench_progress),
        std::back_inserter(figures));
    log(engine->info().summary);
  }
  print_figures(figures, arguments.json);
  return ExitStatus::done;
}

}  // namespace nextok::cli
