#include "bench/sampler.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "bench/llama_chain.h"
#include "nextok/sampling.h"
#include "sampling/simd/kernels.h"

namespace nextok::bench {
namespace {

// Each round times the floor and our pick in turn, then llama.cpp, so that a slow spell of the
// machine falls on all three.
constexpr std::size_t kRounds = 32;
constexpr std::size_t kPicksPerRound = 32;
// For the samplers that take llama.cpp tens of milliseconds a pick.
constexpr std::size_t kFewRounds = 7;

// Where the model would have just written its logits, aligned as runtimes align them.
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

  // The floor: nothing but a vector maximum, on the best kernels whatever NEXTOK_SIMD says.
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

// For DRY, the reply goes on to 1,024 tokens, and ends as it began.
History history_for(const SamplerCase& test, const std::vector<float>& row) {
  History history = test.has_reply ? reply_for(test.settings, row) : History(test.settings);
  if (test.settings.dry_multiplier > 0) {
    while (history.size() < 1020) {
      history.push(static_cast<Token>(history.size() * 2'654'435'761U % row.size()));
    }
    for (std::size_t i = 0; i < 4; ++i) {
      history.push(history.tokens()[i]);
    }
  }
  return history;
}

// Those of docs/more-samplers.md, each alone and then with top_k.
std::vector<SamplerCase> more_cases() {
  const auto alone = std::to_array<std::pair<std::string_view, SamplerCase>>(
      {{"dry+top_k", {"dry", {.dry_multiplier = 0.8, .dry_sequence_breakers = {}}, true}},
       {"top_n_sigma+top_k", {"top_n_sigma", {.top_n_sigma = 1}}},
       {"typical_p+top_k", {"typical_p", {.typical_p = 0.9}}},
       {"xtc+top_k", {"xtc", {.xtc_probability = 1}}},
       {"dynatemp+top_k", {"dynatemp", {.dynatemp_range = 0.5}}}});
  std::vector<SamplerCase> cases;
  for (auto [name_with_top_k, test] : alone) {
    test.settings.temperature = 1;
    cases.push_back(test);
    test.name = name_with_top_k;
    test.settings.top_k = 40;
    cases.push_back(test);
  }
  return cases;
}

SamplerTiming time_case(const SamplerCase& test, const RowSet& set, std::size_t rounds) {
  SamplingSettings settings = test.settings;
  settings.seed = 1;
  const Sampler sampler(settings);
  LlamaChain llama(settings);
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
      floor.add(microseconds_of([&] { keep(working.max()); }));
      const std::span<const float> row = working.load(set.rows[index]);
      const PickContext context = {.history = &histories[index], .position = position};
      ours.add(microseconds_of([&] { keep(sampler.pick(row, context, capture)); }));
    }
    if (test.alternatives == 0) {
      const std::size_t index =
          round * std::max<std::size_t>(set.rows.size() / rounds, 1) % set.rows.size();
      llama.set_history(histories[index].tokens());
      const std::span<const float> row = working.load(set.rows[index]);
      theirs.add(microseconds_of([&] { keep(llama.pick(row)); }));
    }
  }
  return {.name = std::string(test.name),
          .rows = set.kind,
          .vocabulary = set.rows.front().size(),
          .nextok = ours.median(),
          .nextok_mean = ours.mean(),
          .nextok_p99 = ours.quantile(0.99),
          .floor = floor.median(),
          .llama = theirs.size() > 0 ? std::optional(theirs.median()) : std::nullopt};
}

}  // namespace

History reply_for(const SamplingSettings& settings, const std::vector<float>& row) {
  History history(settings);
  for (const TokenLogprob& best : Sampler({.temperature = 1, .top_k = 8}).survivors(row)) {
    history.push(best.token);
  }
  while (history.size() < 64) {
    history.push(static_cast<Token>(history.size() * 2'654'435'761U % row.size()));
  }
  return history;
}

std::vector<SamplerCase> sampler_cases() {
  const SamplingSettings top_k = {.temperature = 0.8, .top_k = 40, .top_p = 0.95, .min_p = 0.05};
  const SamplingSettings penalties = {.temperature = 0.7,
                                      .top_k = 20,
                                      .top_p = 0.8,
                                      .repetition_penalty = 1.1,
                                      .presence_penalty = 1.5};
  return {{.name = "greedy", .settings = {}},
          {.name = "top_k", .settings = top_k},
          {.name = "penalties", .settings = penalties, .has_reply = true},
          {.name = "min_p", .settings = {.temperature = 1, .min_p = 0.05}},
          {.name = "top_p", .settings = {.temperature = 1, .top_p = 0.95}},
          {.name = "temperature", .settings = {.temperature = 1}},
          {.name = "logprobs", .settings = top_k, .alternatives = 20}};
}

std::vector<SamplerTiming> time_sampler(std::span<const RowSet> sets, const Progress& progress) {
  std::vector<SamplerTiming> timings;
  for (const RowSet& set : sets) {
    for (const auto& [cases, rounds] :
         {std::pair(sampler_cases(), kRounds), std::pair(more_cases(), kFewRounds)}) {
      for (const SamplerCase& test : cases) {
        progress(std::string(test.name) + " on " + set.kind + " rows of " +
                 std::to_string(set.rows.front().size()));
        timings.push_back(time_case(test, set, rounds));
      }
    }
  }
  return timings;
}

}  // namespace nextok::bench
