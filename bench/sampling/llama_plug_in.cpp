#include <fmt/format.h>

#include <algorithm>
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
#include "nextok/llama_sampler.h"
#include "nextok/sampling/sampler.h"
#include "runtime/llamacpp/llama_model.h"

namespace nextok::bench {
namespace {

// Each round times all four ways to pick on one row, so that noise affects them alike.
constexpr std::size_t kPlugInRounds = 32;
constexpr std::size_t kTimedPicks = 4;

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

// Adds a row of median microseconds from a row of logits to an accepted token.
void time_plug_in_case(const SamplerCase& test, const RowSet& set, const LlamaOutput& output,
                       Results& results) {
  SamplingSettings settings = test.settings;
  settings.seed = 1;
  llama_sampler* ours = llama::new_sampler(static_cast<std::int32_t>(output.row.size()), settings);
  LlamaChain plug_in(ours);
  LlamaChain stock(settings);
  LlamaChain idle(new_idle_sampler());
  Samples array_times;    // Only building llama.cpp's array of candidates, as the next two must.
  Samples stock_times;    // llama.cpp's own samplers.
  Samples plug_in_times;  // Our sampler, as the one stage of a llama.cpp chain.
  Samples direct_times;   // Our sampler on the row, with no array.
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
  const double stock_us = stock_times.median();
  results.rows.push_back({{"case", test.name},
                          {"rows", set.kind},
                          {"vocab", output.row.size()},
                          {"array_us", array_times.median()},
                          {"stock_us", stock_us},
                          {"plug_in_us", plug_in_times.median()},
                          {"direct_us", direct_times.median()}});
  results.table += fmt::format(
      "{:<12}{:<7}{:>7}{:>10.1f}{:>10.1f}{:>12.1f}{:>10.1f}{:>11.1f}{:>10.1f}\n", test.name,
      set.kind, output.row.size(), array_times.median(), stock_us, plug_in_times.median(),
      stock_us / plug_in_times.median(), direct_times.median(), stock_us / direct_times.median());
}

Results time_plug_in_cases(const RowSet& set, const LlamaOutput& output) {
  Results results;
  results.table =
      "case        rows     vocab  array us  stock us  plug-in us  speed-up  direct us  speed-up\n";
  for (const SamplerCase& test : common_cases()) {
    if (test.alternatives == 0) {
      show_progress(test.name);
      time_plug_in_case(test, set, output, results);
    }
  }
  return results;
}

// On synthetic rows, with a copy of the loop by which llama_sampler_sample builds its array.
Results time_plug_in() {
  std::vector<float> row(151'936);
  return time_plug_in_cases(peaked_rows(row.size()), {row});
}

// On a model's rows, through llama_sampler_sample itself.
Results time_plug_in(const std::filesystem::path& gguf) {
  const RowSet set = real_rows(gguf);
  const llama_model_ptr model =
      runtime::llamacpp::load_llama_model(gguf::File(gguf), llama_model_default_params());
  llama_context_params params = llama_context_default_params();
  params.n_threads = params.n_threads_batch = 1;
  const llama_context_ptr context(llama_init_from_model(model.get(), params));
  llama_token token = 0;
  if (!context || llama_decode(context.get(), llama_batch_get_one(&token, 1)) != 0) {
    throw Error("llama.cpp cannot run the model: " + runtime::llamacpp::take_llama_error());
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
  const Results results =
      arguments.model ? time_plug_in(find_gguf({.name = *arguments.model})) : time_plug_in();
  cli::log(fmt::format("{} kernels, one thread", kernels));
  print_results(results, arguments.json);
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
