#include "sampling/reference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "sampling/arithmetic.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling::reference {
namespace {

// A window of -1 is all of them.
std::span<const Token> last_of(std::span<const Token> tokens, std::int64_t window) {
  const bool cuts = window >= 0 && std::cmp_less(window, tokens.size());
  return cuts ? tokens.last(static_cast<std::size_t>(window)) : tokens;
}

// How often each id is among the last `window` tokens.
std::vector<std::uint32_t> count_last(std::span<const Token> tokens, std::int64_t window,
                                      std::size_t vocabulary) {
  std::vector<std::uint32_t> counts(vocabulary);
  for (const Token token : last_of(tokens, window)) {
    ++counts.at(static_cast<std::size_t>(token));
  }
  return counts;
}

std::vector<float> banned_and_biased(const SamplingSettings& settings, Logits logits,
                                     TokenMask mask) {
  std::vector<float> scores(logits.size());
  for (std::size_t id = 0; id < scores.size(); ++id) {
    scores[id] = allows(mask, id) ? logits[id] : kNoCandidate;
  }
  for (const Token token : settings.banned_tokens) {
    scores.at(static_cast<std::size_t>(token)) = kNoCandidate;
  }
  for (const auto& [token, bias] : settings.logit_bias) {
    float& score = scores.at(static_cast<std::size_t>(token));
    const bool dropped = bias == kBanBias || score == kNoCandidate;
    score = dropped ? kNoCandidate : saturate(score + static_cast<float>(bias));
  }
  return scores;
}

std::vector<std::uint64_t> running_sums(std::span<const Candidate> ranked, float temperature) {
  std::vector<std::uint64_t> sums;
  std::uint64_t sum = 0;
  for (const Candidate& candidate : ranked) {
    sum += weight_of(exponent_of(candidate.score, ranked.front().score, temperature));
    sums.push_back(sum);
  }
  return sums;
}

// How many tokens follow the breaker that starts last.
std::size_t since_breaker(std::span<const Token> window, const TokenSequences& breakers) {
  for (std::size_t size = 1; size <= window.size(); ++size) {
    std::size_t longest = 0;
    for (const std::vector<Token>& breaker : breakers) {
      if (std::ranges::mismatch(breaker, window.last(size)).in1 == breaker.end()) {
        longest = std::max(longest, breaker.size());
      }
    }
    if (longest > 0) {
      return size - longest;
    }
  }
  return window.size();
}

void apply_dry(const Chain& chain, std::span<const Token> history, std::vector<Candidate>& all) {
  const SamplingSettings& settings = chain.settings;
  TokenSequences breakers = chain.breakers ? chain.breakers->sequences() : TokenSequences();
  for (const Token token : settings.dry_breaker_tokens) {
    breakers.push_back({token});
  }
  const std::span<const Token> window = last_of(history, settings.dry_penalty_last_n);
  const std::size_t limit = std::min(since_breaker(window, breakers), kMaxRepeatLength);
  std::map<Token, std::size_t> longest;
  for (std::size_t i = 1; i < window.size(); ++i) {
    std::size_t length = 0;
    while (length < std::min(i, limit) &&
           window[i - 1 - length] == window[window.size() - 1 - length]) {
      ++length;
    }
    longest[window[i]] = std::max(longest[window[i]], length);
  }
  const auto allowed = static_cast<std::size_t>(settings.dry_allowed_length);
  for (auto& [token, score] : all) {
    const auto found = longest.find(token);
    if (found != longest.end() && found->second >= allowed &&
        std::ranges::count(breakers, std::vector{token}) == 0) {
      score = saturate(score - dry_penalty(rounded_setting(settings.dry_multiplier),
                                           static_cast<float>(settings.dry_base),
                                           found->second - allowed));
    }
  }
}

// The least score that top_n_sigma keeps. The candidates are in id order.
double sigma_limit(const Chain& chain, std::span<const Candidate> all) {
  const double best = std::ranges::max(all, {}, &Candidate::score).score;
  GapSums sums;
  for (const auto& [token, score] : all) {
    const double gap = double{score} - best;
    sums.gaps[static_cast<std::size_t>(token) % kGapSums] += gap;
    sums.squares[static_cast<std::size_t>(token) % kGapSums] += gap * gap;
  }
  return best - double{chain.top_n_sigma} * sums.deviation(all.size());
}

Totals add_up(std::span<const Candidate> ranked, float temperature) {
  Totals totals = {.count = ranked.size()};
  for (const Candidate& candidate : ranked) {
    const float exponent = exponent_of(candidate.score, ranked.front().score, temperature);
    totals.mass += weight_of(exponent);
    totals.moment += moment_of(weight_of(exponent), exponent);
  }
  return totals;
}

void apply_typical(double typical_p, float temperature, std::vector<Candidate>& ranked) {
  const Totals totals = add_up(ranked, temperature);
  const auto exponent = [&](std::size_t i) {
    return exponent_of(ranked[i].score, ranked.front().score, temperature);
  };
  const auto nearness = [&](std::size_t i) {
    const double offset = -double{exponent(i)} - totals.mean_depth();
    return std::tuple(std::abs(offset), offset >= 0, offset >= 0 ? i : ranked.size() - i);
  };
  std::vector<std::size_t> order(ranked.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, nearness);
  std::size_t count = 0;
  for (std::uint64_t sum = 0; sum <= typical_mass(typical_p, totals.mass); ++count) {
    sum += weight_of(exponent(order[count]));
  }
  order.resize(count);
  std::ranges::sort(order);
  for (std::size_t i = 0; i < count; ++i) {
    ranked[i] = ranked[order[i]];
  }
  ranked.resize(count);
}

void apply_xtc(double threshold, float temperature, std::vector<Candidate>& ranked) {
  const std::uint64_t least = top_choice_weight(threshold, add_up(ranked, temperature).mass);
  const auto lesser = std::ranges::find_if(ranked, [&](const Candidate& candidate) {
    return weight_of(exponent_of(candidate.score, ranked.front().score, temperature)) < least;
  });
  if (lesser != ranked.begin()) {
    ranked.erase(ranked.begin(), lesser - 1);
  }
}

void drop_under(double limit, std::vector<Candidate>& ranked) {
  std::erase_if(ranked, [&](const Candidate& candidate) { return candidate.score < limit; });
}

// The candidates are in id order.
Distribution filter(const Chain& chain, std::vector<Candidate> ranked, const RandomStreams& rng) {
  const SamplingSettings& settings = chain.settings;
  const double sigma = chain.top_n_sigma > 0 ? sigma_limit(chain, ranked) : -double{kInfinity};
  std::ranges::sort(ranked, [](const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score > b.score : a.token < b.token;
  });
  const auto temperature_now = [&] {
    return chain.dynamic ? chain.dynamic->of(add_up(ranked, 1)) : chain.temperature;
  };
  const float filter_temperature = settings.temperature_first ? temperature_now() : 1;
  if (filter_temperature == 0) {
    return {.survivors = {ranked.front()}};
  }
  drop_under(sigma, ranked);
  if (chain.top_k != 0 && chain.top_k < ranked.size()) {
    ranked.resize(chain.top_k);
  }
  if (chain.has_typical_p()) {
    apply_typical(settings.typical_p, filter_temperature, ranked);
  }
  if (chain.has_top_p()) {
    const std::vector<std::uint64_t> sums = running_sums(ranked, filter_temperature);
    const auto last = std::ranges::lower_bound(sums, nucleus_mass(chain.top_p, sums.back()));
    ranked.resize(static_cast<std::size_t>(last - sums.begin()) + 1);
  }
  drop_under(double{ranked.front().score} + double{filter_temperature} * chain.log_min_p, ranked);
  if (chain.xtc_applies(rng)) {
    apply_xtc(settings.xtc_threshold, filter_temperature, ranked);
  }
  const float temperature = settings.temperature_first ? filter_temperature : temperature_now();
  if (temperature == 0) {
    ranked.resize(1);
  }
  return {.survivors = std::move(ranked), .temperature = temperature};
}

}  // namespace

Distribution distribution(const Chain& chain, Logits logits, TokenMask mask,
                          std::span<const Token> prompt, std::span<const Token> reply,
                          const RandomStreams& rng) {
  check_size(logits);
  check_values(logits);
  const SamplingSettings& settings = chain.settings;
  const std::vector<float> scores = banned_and_biased(settings, logits, mask);

  std::vector<Token> history(prompt.begin(), prompt.end());
  history.insert(history.end(), reply.begin(), reply.end());
  const auto repeats = count_last(history, settings.repetition_window, scores.size());
  const auto uses = count_last(settings.penalize_prompt ? std::span<const Token>(history) : reply,
                               settings.penalty_window, scores.size());

  std::vector<Candidate> ranked;
  for (std::size_t id = 0; id < scores.size(); ++id) {
    if (scores[id] != kNoCandidate) {
      ranked.push_back({.token = static_cast<Token>(id),
                        .score = penalize(scores[id], chain.penalties, repeats[id] > 0, uses[id])});
    }
  }
  if (ranked.empty()) {
    throw_no_candidate();
  }
  if (chain.dry.is_on()) {
    apply_dry(chain, history, ranked);
  }
  return filter(chain, std::move(ranked), rng);
}

std::vector<Candidate> survivors(const Chain& chain, Logits logits, TokenMask mask,
                                 std::span<const Token> prompt, std::span<const Token> reply) {
  return distribution(chain, logits, mask, prompt, reply, {}).survivors;
}

Token draw(const Chain& chain, std::span<const Candidate> survivors, const RandomStreams& rng,
           std::optional<float> dynamic_temperature) {
  const float temperature = dynamic_temperature.value_or(chain.temperature);
  if (temperature == 0) {
    return survivors.front().token;
  }
  if (chain.settings.draw == Draw::cdf) {
    const std::vector<std::uint64_t> sums = running_sums(survivors, temperature);
    const auto first =
        std::ranges::upper_bound(sums, rng.uniform(Stream::cdf).share_of(sums.back()));
    return survivors[static_cast<std::size_t>(first - sums.begin())].token;
  }
  Token winner = survivors.front().token;
  double lead = -double{kInfinity};
  for (const auto& [token, score] : survivors) {
    const double uniform = rng.uniform(Stream::gumbel, static_cast<std::uint32_t>(token)).value();
    const double value = gumbel_value(score, survivors.front().score, temperature, uniform);
    if (value > lead) {
      lead = value;
      winner = token;
    }
  }
  return winner;
}

}  // namespace nextok::sampling::reference
