#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>

#include "bench/benchmarks.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "bench/sampling/cases.h"
#include "bench/sampling/llama_chain.h"
#include "bench/sampling/rows.h"
#include "model/llama_model.h"
#include "nextok/llama_sampler.h"
#include "nextok/sampling/sampler.h"

namespace nextok::bench {
namespace {

// Each round times all four ways to pick on one row, so that noise affects them alike.
constexpr std::size_t kPlugInRounds = 32;
constexpr std::size_t kTimedPicks = 4;

// Median microseconds from a row of logits to an accepted token.
struct PlugInTiming {
  std::string name;
  std::string rows;
  std::size_t vocabulary = 0;
  double array = 0;    // Only building llama.cpp's array of candidates, as the next two must.
  double stock = 0;    // llama.cpp's own samplers.
  double plug_in = 0;  // Our sampler, as the one stage of a llama.cpp chain.
  double direct = 0;   // Our sampler on the row, with no array.
};

// The row to pick from. With a model, it is the logits buffer of `context`.
struct LlamaOutput {
  std::span<float> row;
  llama_context* context = nullptr;

  Token through(LlamaChain& chain) const {
    return context != nullptr ? llama_sampler_sample(chain.get(), context, -1) : chain.pick(row);
  }

  Token directly(llama_sampler* ours) const {
    return context != nullptr ? llama::sample(ours, context) : llama::sample(ours, row);
  }
};

// Picks the first candidate, so that a chain of it costs only the array.
llama_sampler* new_idle_sampler() {
  static llama_sampler_i first = {
      .apply = [](llama_sampler* /*self*/, llama_token_data_array* array) { array->selected = 0; }};
  return llama_sampler_init(&first, nullptr);
}

PlugInTiming time_plug_in_case(const SamplerCase& test, const RowSet& set,
                               const LlamaOutput& output) {
  SamplingSettings settings = test.settings;
  settings.seed = 1;
  llama_sampler* ours = llama::new_sampler(static_cast<std::int32_t>(output.row.size()), settings);
  LlamaChain plug_in(ours);
  LlamaChain stock(settings);
  LlamaChain idle(new_idle_sampler());
  Samples array_times;
  Samples stock_times;
  Samples plug_in_times;
  Samples direct_times;
  for (std::size_t round = 0; round < kPlugInRounds; ++round) {
    const std::vector<float>& row =
        set.rows[round * std::max<std::size_t>(set.rows.size() / kPlugInRounds, 1) %
                 set.rows.size()];
    const History history = history_for(test, row);
    // The first pick is not timed: it brings this sampler's memory back into the cache.
    const auto time = [&](LlamaChain& chain, Samples& times, const auto& sample) {
      chain.set_history(history.tokens());
      for (std::size_t pick = 0; pick <= kTimedPicks; ++pick) {
        std::ranges::copy(row, output.row.begin());
        const double took = microseconds_of([&] { do_not_optimize(sample()); });
        if (pick != 0) {
          times.add(took);
        }
      }
    };
    time(idle, array_times, [&] { return output.through(idle); });
    time(stock, stock_times, [&] { return output.through(stock); });
    time(plug_in, plug_in_times, [&] { return output.through(plug_in); });
    llama::check(ours);
    time(plug_in, direct_times, [&] { return output.directly(ours); });
  }
  return {.name = std::string(test.name),
          .rows = set.kind,
          .vocabulary = output.row.size(),
          .array = array_times.median(),
          .stock = stock_times.median(),
          .plug_in = plug_in_times.median(),
          .direct = direct_times.median()};
}

std::vector<PlugInTiming> time_plug_in_cases(const RowSet& set, const LlamaOutput& output) {
  std::vector<PlugInTiming> timings;
  for (const SamplerCase& test : common_cases()) {
    if (test.alternatives == 0) {
      show_progress(test.name);
      timings.push_back(time_plug_in_case(test, set, output));
    }
  }
  return timings;
}

// On synthetic rows, with a copy of the loop by which llama_sampler_sample builds its array.
std::vector<PlugInTiming> time_plug_in() {
  std::vector<float> row(151'936);
  return time_plug_in_cases(peaked_rows(row.size()), {row});
}

// On a model's rows, through llama_sampler_sample itself.
std::vector<PlugInTiming> time_plug_in(const std::filesystem::path& gguf) {
  const RowSet set = real_rows(gguf);
  const llama_model_ptr model =
      model::load_llama_model(model::GgufFile(gguf), llama_model_default_params());
  llama_context_params params = llama_context_default_params();
  params.n_threads = params.n_threads_batch = 1;
  const llama_context_ptr context(llama_init_from_model(model.get(), params));
  llama_token token = 0;
  if (!context || llama_decode(context.get(), llama_batch_get_one(&token, 1)) != 0) {
    throw Error("llama.cpp cannot run the model: " + model::take_llama_error());
  }
  const std::span row(llama_get_logits_ith(context.get(), -1), set.rows.front().size());
  return time_plug_in_cases(set, {row, context.get()});
}

struct LlamaArguments {
  std::optional<std::string> model;
  bool json = false;
};

cli::ExitStatus run(const LlamaArguments& arguments) {
  const std::string_view kernels = simd_target();
  const std::vector<PlugInTiming> timings =
      arguments.model ? time_plug_in(find_gguf(*arguments.model)) : time_plug_in();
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
  cli::log(fmt::format("{} kernels, one thread", kernels));
  print_results(list, table, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_llama(cli::Command& bench) {
  cli::Command command =
      bench.subcommand("llama", "The sampler for llama.cpp apps, beside the stock chain");
  command.text("-m,--model", bind_benchmark<LlamaArguments>(command).model, "MODEL",
               "Measure on this model's rows and llama_context, in place of made-up rows");
}

}  // namespace nextok::bench
