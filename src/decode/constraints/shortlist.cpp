#include "decode/constraints/shortlist.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>

namespace nextok::decoding {
namespace {

constexpr std::int64_t kMaxShortlist = 512;

// The settings that a shortlist can serve. Each acts on single scores before the ranking, or on
// what top_k has left. Any other setting, such as one that reads the spread of the whole row, must
// be at its default.
constexpr auto kShortlistSafe = std::to_array<std::string_view>(
    {"temperature", "top_k", "top_p", "min_p", "temperature_first", "top_p_prefilter",
     "repetition_penalty", "repetition_window", "presence_penalty", "frequency_penalty",
     "penalty_window", "penalize_prompt", "logit_bias", "banned_tokens", "seed", "draw"});

}  // namespace

std::unique_ptr<const Shortlist> Shortlist::of(const Sampler& sampler) {
  const SamplingSettings& settings = sampler.settings();
  const SamplingSettings defaults;
  const auto differs = [&](auto field) { return settings.*field != defaults.*field; };
  for (const Setting<SamplingField>& setting : sampling_settings()) {
    if (std::ranges::count(kShortlistSafe, setting.name) == 0 &&
        std::visit(differs, setting.field)) {
      return nullptr;
    }
  }
  const std::int64_t wanted = settings.temperature == 0 ? 1 : settings.top_k;
  if (wanted < 1 || wanted > kMaxShortlist) {
    return nullptr;
  }
  return std::make_unique<const Shortlist>(sampler, static_cast<std::size_t>(wanted));
}

Shortlist::Shortlist(Sampler sampler, std::size_t wanted)
    : sampler_(std::move(sampler)), wanted_(wanted) {}

std::optional<std::vector<Token>> Shortlist::find(Logits logits, const PickContext& context,
                                                  const Sift& sift) const {
  std::vector<Token> best;
  std::size_t tested = 0;
  std::size_t listed = wanted_ + wanted_ / 2 + 3;
  for (Round& round : rounds_) {
    std::call_once(round.made, [&] {
      SamplingSettings ranking = sampler_.settings();
      ranking.temperature = 1;
      ranking.top_k = static_cast<std::int64_t>(listed);
      ranking.top_p = 1;
      ranking.min_p = 0;
      round.ranking.emplace(std::move(ranking));
    });
    const std::vector<TokenWeight> ranked = round.ranking.value().weights(logits, context);
    std::vector<Token> candidates;
    for (; tested < ranked.size(); ++tested) {
      candidates.push_back(ranked[tested].token);
    }
    sift(candidates);
    best.insert(best.end(), candidates.begin(), candidates.end());
    if (best.size() >= wanted_ || ranked.size() < listed) {
      return best;
    }
    listed = 4 * listed + 32;
  }
  return std::nullopt;
}

}  // namespace nextok::decoding
