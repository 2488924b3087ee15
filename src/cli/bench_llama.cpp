#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "bench/llama_plug_in.h"
#include "cli/bench_report.h"
#include "cli/commands/commands.h"
#include "cli/terminal/progress.h"
#include "json/text.h"
#include "nextok/sampling/sampler.h"

namespace nextok::cli {

ExitStatus run(const BenchLlamaArguments& arguments) {
  const std::string_view kernels = simd_target();
  const std::vector<bench::PlugInTiming> timings =
      arguments.model
          ? bench::time_plug_in(model::resolve(*arguments.model, std::nullopt, console_reporter()),
                                show_bench_progress)
          : bench::time_plug_in(show_bench_progress);
  json::Json list = json::Json::array();
  std::string table =
      "case        rows     vocab  array us  stock us  plug-in us  speed-up  direct us  speed-up\n";
  for (const auto& [name, rows, vocabulary, array, stock, plug_in, direct] : timings) {
    list.push_back({{"case", name},
                    {"rows", rows},
                    {"vocab", vocabulary},
                    {"array_us", array},
                    {"stock_us", stock},
                    {"plug_in_us", plug_in},
                    {"direct_us", direct}});
    table += fmt::format("{:<12}{:<7}{:>7}{:>10.1f}{:>10.1f}{:>12.1f}{:>10.1f}{:>11.1f}{:>10.1f}\n",
                         name, rows, vocabulary, array, stock, plug_in, stock / plug_in, direct,
                         stock / direct);
  }
  log(fmt::format("{} kernels, one thread", kernels));
  print(arguments.json ? json::dump(list) + "\n" : table);
  return ExitStatus::done;
}

}  // namespace nextok::cli
