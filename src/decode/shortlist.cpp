#include "decode/shortlist.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>

namespace nextok::decoding {
namespace {

constexpr std::int64_t kLongestShortlist = 512;
constexpr std::size_t kShortlistRounds = 3;

// Each acts on one token's score before the ranking, or on what top_k has left. Any other setting,
// such as one that reads the spread of the whole row, must be at its default.
constexpr auto kShortlistSafe = std::to_array<std::string_view>(
    {"temperature", "top_k", "top_p", "min_p", "temperature_first", "top_p_prefilter",
     "repetition_penalty", "repetition_window", "presence_penalty", "frequency_penalty",
     "penalty_window", "penalize_prompt", "logit_bias", "banned_tokens", "seed", "draw"});

}  // namespace

std::optional<Shortlist> Shortlist::of(const SamplingSettings& settings) {
  const SamplingSettings defaults;
  const auto differs = [&](auto field) { return settings.*field != defaults.*field; };
  for (const Setting<SamplingField>& setting : sampling_settings()) {
    if (std::ranges::count(kShortlistSafe, setting.name) == 0 &&
        std::visit(differs, setting.field)) {
      return std::nullopt;
    }
  }
  const std::int64_t wanted = settings.temperature == 0 ? 1 : settings.top_k;
  if (wanted < 1 || wanted > kLongestShortlist) {
    return std::nullopt;
  }
  SamplingSettings ranking = settings;
  ranking.temperature = 1;
  ranking.top_p = 1;
  ranking.min_p = 0;
  return Shortlist(std::move(ranking), static_cast<std::size_t>(wanted));
}

Shortlist::Shortlist(SamplingSettings ranking, std::size_t wanted)
    : ranking_(std::move(ranking)), wanted_(wanted) {}

std::optional<std::vector<Token>> Shortlist::find(Logits logits, const PickContext& context,
                                                  const Sift& sift) {
  std::vector<Token> best;
  std::size_t tested = 0;
  std::size_t listed = wanted_ + wanted_ / 2 + 3;
  for (std::size_t round = 0; round < kShortlistRounds; ++round, listed = 4 * listed + 32) {
    if (round == rounds_.size()) {
      ranking_.top_k = static_cast<std::int64_t>(listed);
      rounds_.emplace_back(ranking_);
    }
    const std::vector<TokenWeight> ranked = rounds_[round].weights(logits, context);
    std::vector<Token> candidates;
    for (; tested < ranked.size(); ++tested) {
      candidates.push_back(ranked[tested].token);
    }
    sift(candidates);
    best.insert(best.end(), candidates.begin(), candidates.end());
    if (best.size() >= wanted_ || ranked.size() < listed) {
      return best;
    }
  }
  return std::nullopt;
}

}  // namespace nextok::decoding
