#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "bench/benchmarks.h"
#include "bench/harness/model.h"
#include "bench/harness/report.h"
#include "bench/harness/timing.h"
#include "bench/llama_peer.h"
#include "bench/sampling/cases.h"
#include "bench/sampling/rows.h"
#include "nextok/sampling.h"
#include "sampling/simd/kernels.h"

namespace nextok::bench {
namespace {

// Each round times the floor, our pick and llama.cpp's, so that noise affects all three alike.
constexpr std::size_t kRounds = 32;
constexpr std::size_t kPicksPerRound = 32;
// For the samplers that take llama.cpp tens of milliseconds a pick.
constexpr std::size_t kFewRounds = 7;

// A row is copied here before each pick, so that it is aligned and in the processor's cache, as
// logits are when a model has just written them.
class WorkingRow {
 public:
  explicit WorkingRow(std::size_t size)
      : blocks_(sampling::blocks_in(size)), row_(blocks_.front().logits.data(), size) {
    blocks_.back().logits.fill(sampling::kNoCandidate);
  }

  std::span<const float> load(const std::vector<float>& row) {
    std::ranges::copy(row, row_.begin());
    return row_;
  }

  // The floor, which no pick can beat: one pass that finds the maximum. It always uses the best
  // kernels, whatever NEXTOK_SIMD says.
  [[nodiscard]] float max() const {
    return floor_kernels_->max(row_.data(), blocks_.size() * sampling::kBlock);
  }

 private:
  struct alignas(64) Block {
    std::array<float, sampling::kBlock> logits;
  };

  const sampling::Kernels* floor_kernels_ = &sampling::supported_kernels().front();
  std::vector<Block> blocks_;
  std::span<float> row_;
};

constexpr std::string_view kSamplerRow = "{:<19}{:<7}{:>7}{:>10}{:>10}{:>8}{:>8}{:>8}{:>11}{:>9}\n";

// Adds a row of microseconds for one pick: medians, unless the name says otherwise.
void time_case(const SamplerCase& test, const RowSet& set, std::size_t rounds, Results& results) {
  SamplingSettings settings = test.settings;
  settings.seed = 1;
  const Sampler sampler(settings);
  const TimePick llama = llama_pick(settings);
  std::vector<History> histories;
  histories.reserve(set.rows.size());
  for (const std::vector<float>& row : set.rows) {
    histories.push_back(history_for(test, row));
  }
  Logprobs logprobs;
  const LogprobCapture capture = {.raw = test.alternatives > 0 ? &logprobs : nullptr,
                                  .alternatives = test.alternatives};

  WorkingRow working(set.rows.front().size());
  Samples floor;
  Samples ours;
  Samples theirs;
  std::uint32_t position = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < kPicksPerRound; ++i, ++position) {
      const std::size_t index = position % set.rows.size();
      working.load(set.rows[index]);
      floor.add(microseconds_of([&] { do_not_optimize(working.max()); }));
      const std::span<const float> row = working.load(set.rows[index]);
      const PickContext context = {.history = &histories[index], .position = position};
      ours.add(microseconds_of([&] { do_not_optimize(sampler.pick(row, context, capture)); }));
    }
    if (llama && test.alternatives == 0) {
      const std::size_t index =
          round * std::max<std::size_t>(set.rows.size() / rounds, 1) % set.rows.size();
      theirs.add(llama(histories[index].tokens(), working.load(set.rows[index])));
    }
  }

  const std::size_t vocabulary = set.rows.front().size();
  const bool has_llama = theirs.size() > 0;
  results.rows.push_back({{"case", test.name},
                          {"rows", set.kind},
                          {"vocab", vocabulary},
                          {"nextok_us", ours.median()},
                          {"nextok_mean_us", ours.mean()},
                          {"nextok_p99_us", ours.quantile(0.99)},
                          {"floor_us", floor.median()},
                          {"llama_us", has_llama ? json::Json(theirs.median()) : json::Json()}});
  const auto number = [](double value) {
    return fmt::format("{:.{}f}", value, value < 10 ? 2 : 1);
  };
  const auto in_floors = [&](double time) { return number(time / floor.median()); };
  results.table +=
      fmt::format(kSamplerRow, test.name, set.kind, vocabulary, number(floor.median()),
                  number(ours.median()), in_floors(ours.median()), in_floors(ours.mean()),
                  in_floors(ours.quantile(0.99)), has_llama ? number(theirs.median()) : "",
                  has_llama ? number(theirs.median() / ours.median()) : "");
}

Results time_sampler(std::span<const RowSet> sets) {
  Results results = {.table =
                         fmt::format(kSamplerRow, "case", "rows", "vocab", "floor us", "median us",
                                     "x floor", "mean x", "p99 x", "llama us", "speed-up")};
  for (const RowSet& set : sets) {
    for (const auto& [cases, rounds] :
         {std::pair(common_cases(), kRounds), std::pair(advanced_cases(), kFewRounds)}) {
      for (const SamplerCase& test : cases) {
        show_progress(
            fmt::format("{} on {} rows of {}", test.name, set.kind, set.rows.front().size()));
        time_case(test, set, rounds, results);
      }
    }
  }
  return results;
}

struct SamplerArguments {
  std::optional<std::string> model;
  bool json = false;
};

cli::ExitStatus run(const SamplerArguments& arguments) {
  const std::string_view kernels = simd_target();
  std::vector<RowSet> sets = synthetic_rows();
  if (arguments.model) {
    sets.push_back(real_rows(find_gguf({.name = *arguments.model})));
  }
  const Results results = time_sampler(sets);
  cli::log(fmt::format("{} kernels, one thread", kernels));
  print_results(results, arguments.json);
  return cli::ExitStatus::done;
}

}  // namespace

void add_sampler(cli::Command& bench) {
  cli::Command command =
      bench.subcommand("sampler", "A pick, beside one vector pass and llama.cpp");
  command.text("-m,--model", bind_benchmark<SamplerArguments>(command).model, "MODEL",
               "Also measure on this model's rows");
}

}  // namespace nextok::bench
