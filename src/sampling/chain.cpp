#include "sampling/chain.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>

#include "base/check_settings.h"
#include "sampling/row/rank.h"

namespace nextok::sampling {
namespace {

// Below 2^53, so that it survives JSON readers that hold numbers as doubles.
std::uint64_t fresh_seed() {
  std::random_device device("/dev/urandom");
  return (std::uint64_t{device()} << 32U | device()) >> 11U;
}

float round_temperature(double temperature) {
  return temperature == 0 ? 0.0F : positive_temperature(temperature);
}

void set_temperature(Chain& chain) {
  const SamplingSettings& settings = chain.settings;
  chain.temperature = round_temperature(settings.temperature);
  chain.filter_temperature = settings.temperature_first ? chain.temperature : 1.0F;
  if (settings.dynatemp_range > 0) {
    const double range = round_temperature(settings.dynatemp_range);
    chain.dynamic = {.low = std::max(chain.temperature - range, 0.0),
                     .high = chain.temperature + range,
                     .exponent = rounded_setting(settings.dynatemp_exponent)};
  }
  chain.needs_rng = uses_seed(settings);
  chain.is_greedy = !chain.needs_rng && (settings.temperature_first || !chain.has_typical_p());
}

void set_bias(Chain& chain, Token token, float bias) {
  const auto id = static_cast<std::size_t>(token);
  if (id >= kMaxVocabulary) {
    return;  // check_vocabulary() reports it, once the size is known.
  }
  chain.bias.open(id / kBlock).bias[id % kBlock] = bias;
}

void set_biases(Chain& chain) {
  for (const auto& [token, bias] : chain.settings.logit_bias) {
    set_bias(chain, token, bias == kBanBias ? kNoCandidate : static_cast<float>(bias));
    chain.largest_biased = std::max(chain.largest_biased, token);
  }
  for (const Token token : chain.settings.banned_tokens) {
    set_bias(chain, token, kNoCandidate);
    chain.largest_banned = std::max(chain.largest_banned, token);
  }
  for (const std::size_t block : chain.bias.blocks()) {
    if (std::ranges::max(chain.bias.find(block)->bias) > 0) {
      chain.raised_blocks.push_back(block);
    }
  }
}

}  // namespace

Chain::Chain(SamplingSettings given, std::shared_ptr<const BreakerTable> table)
    : settings(std::move(given)), breakers(std::move(table)) {
  validate(settings);
  seed = settings.seed ? *settings.seed : fresh_seed();
  settings.seed = seed;

  set_temperature(*this);
  top_n_sigma = rounded_setting(settings.top_n_sigma);
  top_p = settings.top_p;
  if (settings.top_k > 0) {
    top_k = static_cast<std::size_t>(settings.top_k);
  } else if (has_top_p()) {
    top_k = static_cast<std::size_t>(settings.top_p_prefilter);
  }
  log_min_p = has_min_p() ? ln(settings.min_p) : -double{kInfinity};
  min_p_offset = has_min_p() ? double{filter_temperature} * log_min_p : -double{kInfinity};

  penalties = {.repetition = static_cast<float>(settings.repetition_penalty),
               .frequency = static_cast<float>(settings.frequency_penalty),
               .presence = static_cast<float>(settings.presence_penalty)};
  penalties_can_raise =
      penalties.repetition < 1 || penalties.frequency < 0 || penalties.presence < 0;
  windows = PenaltyWindows::of(settings);
  set_biases(*this);
  dry = Dry(settings, breakers.get());
}

float Chain::min_p_floor(float best, float at_temperature) const {
  return score_floor(best, double{at_temperature} * log_min_p);
}

void Chain::check_vocabulary(std::size_t size) const {
  base::check_id("logit_bias", largest_biased, size);
  base::check_id("banned_tokens", largest_banned, size);
  base::check_id("dry_breaker_tokens", dry.largest_id(), size);
  base::check_id("dry_sequence_breakers", breakers ? breakers->largest_id() : -1, size);
}

}  // namespace nextok::sampling
