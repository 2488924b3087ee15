#include "bench/llama_plug_in.h"

#include <algorithm>
#include <span>

#include "bench/llama_chain.h"
#include "bench/rows.h"
#include "bench/sampler.h"
#include "model/llama_model.h"
#include "nextok/llama_sampler.h"

namespace nextok::bench {
namespace {

// Each round times all four on one row, so that a slow spell of the machine falls on them all.
constexpr std::size_t kPlugInRounds = 32;
constexpr std::size_t kTimedPicks = 4;

// Where the model would have just written its logits, with the context that has them, if any.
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
    const History history = test.has_reply ? reply_for(settings, row) : History(settings);
    // The first pick is not timed: it brings this contender's memory back into the cache.
    const auto time = [&](LlamaChain& chain, Samples& times, const auto& sample) {
      chain.set_history(history.tokens());
      for (std::size_t pick = 0; pick <= kTimedPicks; ++pick) {
        std::ranges::copy(row, output.row.begin());
        const double took = microseconds_of([&] { keep(sample()); });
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

std::vector<PlugInTiming> time_plug_in_cases(const RowSet& set, const LlamaOutput& output,
                                             const Progress& progress) {
  std::vector<PlugInTiming> timings;
  for (const SamplerCase& test : sampler_cases()) {
    if (test.alternatives == 0) {
      progress(test.name);
      timings.push_back(time_plug_in_case(test, set, output));
    }
  }
  return timings;
}

}  // namespace

std::vector<PlugInTiming> time_plug_in(const Progress& progress) {
  std::vector<float> row(151'936);
  return time_plug_in_cases(peaked_rows(row.size()), {row}, progress);
}

std::vector<PlugInTiming> time_plug_in(const std::filesystem::path& gguf,
                                       const Progress& progress) {
  progress("the model's rows");
  const RowSet set = real_rows(gguf, *runtime::load(gguf, {.context = 256}));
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
  return time_plug_in_cases(set, {row, context.get()}, progress);
}

}  // namespace nextok::bench
