#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "nextok/sampling/logits.h"
#include "nextok/sampling/settings.h"
#include "sampling/arithmetic.h"
#include "sampling/draw/philox.h"
#include "sampling/filters/statistics.h"
#include "sampling/penalties/dry.h"
#include "sampling/penalties/history.h"
#include "sampling/row/blocks.h"

namespace nextok::sampling {

// The sampler chain: validated settings, with all that can be computed before the first pick.
struct Chain {
  // `table` is dry_sequence_breakers in tokens.
  explicit Chain(SamplingSettings given, std::shared_ptr<const BreakerTable> table = {});

  [[nodiscard]] bool has_top_p() const { return top_p < 1; }
  [[nodiscard]] bool has_min_p() const { return settings.min_p > 0; }
  [[nodiscard]] bool has_typical_p() const { return settings.typical_p < 1; }
  [[nodiscard]] bool has_xtc() const {
    return settings.xtc_probability > 0 && settings.xtc_threshold <= 0.5;
  }
  [[nodiscard]] bool xtc_applies(const RandomStreams& rng) const {
    return has_xtc() && rng.uniform(Stream::xtc).value() < settings.xtc_probability;
  }

  // The lowest score that min_p keeps, if the filters run at this temperature.
  [[nodiscard]] float min_p_floor(float best, float at_temperature) const;

  void check_vocabulary(std::size_t size) const;

  SamplingSettings settings;
  std::uint64_t seed = 0;
  bool is_greedy = true;  // The pick is the best token after the penalties, whatever the filters.
  bool needs_rng = false;
  float temperature = 0;
  float filter_temperature = 1;  // `temperature` with temperature_first, or else 1.
  std::size_t top_k = 0;         // top_k, or else top_p_prefilter; 0 is off.
  double top_p = 1;
  double log_min_p = 0;
  double min_p_offset = 0;
  float top_n_sigma = 0;
  std::optional<DynamicTemperature> dynamic;
  std::shared_ptr<const BreakerTable> breakers;  // Null if none were given.
  Dry dry;
  Penalties penalties;
  bool penalties_can_raise = false;
  PenaltyWindows windows;
  BlockPages<BiasPage> bias;               // logit_bias and banned_tokens.
  std::vector<std::size_t> raised_blocks;  // The blocks that have a positive bias.
  Token largest_biased = -1;
  Token largest_banned = -1;
};

// The validated inputs of one pick.
struct Pick {
  const Chain* chain = nullptr;
  Logits logits;
  TokenMask mask;
  const BlockPages<CountPage>* counts = nullptr;  // Null for an empty history.
  RandomStreams rng;
  std::span<const Token> history = {};
};

}  // namespace nextok::sampling
