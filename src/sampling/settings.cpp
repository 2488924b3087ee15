#include "nextok/sampling/settings.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "base/check_settings.h"
#include "nextok/error.h"
#include "sampling/penalties/dry.h"

namespace nextok {
namespace {

using S = SamplingSettings;

constexpr double kFloatMax = std::numeric_limits<float>::max();
constexpr double kFloatTiniest = 0x1p-149;
constexpr SettingRange kBiasRange = {.min = kBanBias, .max = -kBanBias};
constexpr std::size_t kMaxBreakers = 256;
constexpr std::size_t kMaxBreakerBytes = 40;

constexpr auto kSettings = std::to_array<Setting<SamplingField>>({
    {.name = "temperature",
     .field = &S::temperature,
     .valid = "a finite number, 0 or more",
     .help = "Divides the scores before the draw; 0 is greedy",
     .range = {.min = 0}},
    {.name = "top_k",
     .field = &S::top_k,
     .valid = "an integer, -1 or more",
     .help = "Keeps the best k tokens; 0 and -1 are off",
     .range = {.min = -1}},
    {.name = "top_p",
     .field = &S::top_p,
     .valid = "a number from 0 to 1",
     .help = "Keeps the fewest best tokens that hold this much probability; 1 is off",
     .range = {.min = 0, .max = 1}},
    {.name = "min_p",
     .field = &S::min_p,
     .valid = "a number from 0 to 1",
     .help = "Keeps tokens with at least this share of the best one's probability; 0 is off",
     .range = {.min = 0, .max = 1}},
    {.name = "temperature_first",
     .field = &S::temperature_first,
     .valid = "true or false",
     .help = "Lets the filters see the temperature, as in transformers"},
    {.name = "top_p_prefilter",
     .field = &S::top_p_prefilter,
     .valid = "an integer, 0 or more",
     .help = "Acts as top_k when top_p is on and top_k is off; 0 is exact",
     .range = {.min = 0}},
    {.name = "repetition_penalty",
     .field = &S::repetition_penalty,
     .valid = "a number above 0 that a 32-bit float holds",
     .help = "Scales down the scores of recent tokens; 1 is off",
     .range = {.min = kFloatTiniest, .max = kFloatMax},
     .alias = "repeat_penalty"},
    {.name = "repetition_window",
     .field = &S::repetition_window,
     .valid = "an integer, -1 or more",
     .help = "How many of the last tokens, prompt included, are recent; -1 is all, 0 is off",
     .range = {.min = -1}},
    {.name = "presence_penalty",
     .field = &S::presence_penalty,
     .valid = "a number that a 32-bit float holds",
     .help = "Is taken once from the score of each token in the reply",
     .range = {.min = -kFloatMax, .max = kFloatMax}},
    {.name = "frequency_penalty",
     .field = &S::frequency_penalty,
     .valid = "a number that a 32-bit float holds",
     .help = "Is taken from a token's score for each time that it is in the reply",
     .range = {.min = -kFloatMax, .max = kFloatMax}},
    {.name = "penalty_window",
     .field = &S::penalty_window,
     .valid = "an integer, -1 or more",
     .help = "How many of the last tokens presence and frequency count; -1 is all, 0 is off",
     .range = {.min = -1}},
    {.name = "penalize_prompt",
     .field = &S::penalize_prompt,
     .valid = "true or false",
     .help = "Lets presence and frequency count the prompt too, as in llama.cpp"},
    {.name = "logit_bias",
     .field = &S::logit_bias,
     .valid = "token ids, each with a number from -100 to 100 or false",
     .help = "Adds to the scores of tokens; -100 and false ban",
     .range = kBiasRange},
    {.name = "banned_tokens",
     .field = &S::banned_tokens,
     .valid = "a list of token ids",
     .help = "Tokens that are never picked"},
    {.name = "seed",
     .field = &S::seed,
     .valid = "a 64-bit integer, signed or not",
     .help = "Fixes the random numbers; by default a fresh one, which is reported"},
    {.name = "draw",
     .field = &S::draw,
     .valid = "cdf or gumbel",
     .help = "How the random numbers choose among the tokens that are left"},
    {.name = "dry_multiplier",
     .field = &S::dry_multiplier,
     .valid = "a number, 0 or more, that a 32-bit float holds",
     .help = "DRY's penalty on a token that would extend a repeat; 0 is off",
     .range = {.min = 0, .max = kFloatMax}},
    {.name = "dry_base",
     .field = &S::dry_base,
     .valid = "a number, 1 or more, that a 32-bit float holds",
     .help = "Multiplies DRY's penalty for each further token of the repeat",
     .range = {.min = 1, .max = kFloatMax}},
    {.name = "dry_allowed_length",
     .field = &S::dry_allowed_length,
     .valid = "an integer from 0 to 65536",
     .help = "How long a repeat may grow before DRY penalises it",
     .range = {.min = 0, .max = sampling::kMaxRepeatLength}},
    {.name = "dry_penalty_last_n",
     .field = &S::dry_penalty_last_n,
     .valid = "an integer, -1 or more",
     .help = "How many of the last tokens, prompt included, DRY searches; -1 is all, 0 is off",
     .range = {.min = -1}},
    {.name = "dry_sequence_breakers",
     .field = &S::dry_sequence_breakers,
     .valid = "a string or a list of strings",
     .help = "Text that ends a repeat; by default a line break, a colon, a quote and an asterisk"},
    {.name = "dry_breaker_tokens",
     .field = &S::dry_breaker_tokens,
     .valid = "a list of token ids",
     .help = "More tokens that end a repeat"},
    {.name = "top_n_sigma",
     .field = &S::top_n_sigma,
     .valid = "a number that a 32-bit float holds",
     .help = "Keeps scores within this many standard deviations of the best; 0 or less is off",
     .range = {.min = -kFloatMax, .max = kFloatMax}},
    {.name = "typical_p",
     .field = &S::typical_p,
     .valid = "a number from 0 to 1",
     .help = "Keeps this much probability, from the tokens of most typical surprise; 1 is off",
     .range = {.min = 0, .max = 1}},
    {.name = "xtc_probability",
     .field = &S::xtc_probability,
     .valid = "a number from 0 to 1",
     .help = "How often XTC drops all the top choices but the least likely; 0 is off",
     .range = {.min = 0, .max = 1}},
    {.name = "xtc_threshold",
     .field = &S::xtc_threshold,
     .valid = "a number from 0 to 1",
     .help = "The least probability of a top choice; above 0.5 is off",
     .range = {.min = 0, .max = 1}},
    {.name = "dynatemp_range",
     .field = &S::dynatemp_range,
     .valid = "a finite number, 0 or more",
     .help = "How far the temperature moves each way with the entropy; 0 is off",
     .range = {.min = 0}},
    {.name = "dynatemp_exponent",
     .field = &S::dynatemp_exponent,
     .valid = "a number, 0 or more, that a 32-bit float holds",
     .help = "The power of the normalised entropy that moves the temperature",
     .range = {.min = 0, .max = kFloatMax}},
});

void check_logit_bias(const std::vector<TokenBias>& biases) {
  std::vector<Token> ids;
  ids.reserve(biases.size());
  for (const auto& [token, bias] : biases) {
    if (!kBiasRange.contains(bias)) {
      throw SettingError("logit_bias", "logit_bias for id " + std::to_string(token) +
                                           " must be from -100 to 100, not " +
                                           base::number_text(bias));
    }
    ids.push_back(token);
  }
  base::check_not_negative("logit_bias", ids);
  std::ranges::sort(ids);
  if (const auto twice = std::ranges::adjacent_find(ids); twice != ids.end()) {
    throw SettingError("logit_bias", "logit_bias has the id " + std::to_string(*twice) + " twice");
  }
}

void check_breakers(const std::vector<std::string>& breakers) {
  if (breakers.size() > kMaxBreakers) {
    throw SettingError("dry_sequence_breakers",
                       "dry_sequence_breakers has " + std::to_string(breakers.size()) +
                           " strings, more than " + std::to_string(kMaxBreakers));
  }
  for (const std::string& breaker : breakers) {
    if (breaker.size() > kMaxBreakerBytes) {
      throw SettingError("dry_sequence_breakers",
                         "dry_sequence_breakers has a string of " + std::to_string(breaker.size()) +
                             " bytes, more than " + std::to_string(kMaxBreakerBytes));
    }
  }
}

bool has_temperature(const S& settings) {
  return settings.temperature > 0 || settings.dynatemp_range > 0;
}

bool asks_for_xtc(const S& settings) {
  return settings.xtc_probability > 0 && settings.xtc_threshold <= 0.5;
}

// At temperature 0, a filter matters only if a later one can drop the best token.
bool filter_matters(const SamplingField& field, const S& settings) {
  const auto is = [&](auto... fields) { return ((field == SamplingField(fields)) || ...); };
  const bool filters_run = has_temperature(settings) || !settings.temperature_first;
  const bool drops_best = asks_for_xtc(settings) || settings.typical_p < 1;
  const bool early_ones_matter = has_temperature(settings) || (filters_run && drops_best);
  if (is(&S::top_n_sigma, &S::top_k, &S::typical_p)) {
    return early_ones_matter;
  }
  if (is(&S::top_p_prefilter)) {
    return early_ones_matter && settings.top_p < 1 && settings.top_k <= 0;
  }
  if (is(&S::top_p, &S::min_p, &S::seed)) {
    return uses_seed(settings);
  }
  if (is(&S::xtc_probability, &S::xtc_threshold)) {
    return filters_run && asks_for_xtc(settings);
  }
  if (is(&S::temperature_first)) {
    return drops_best || settings.dynatemp_range > 0 ||
           (has_temperature(settings) && (settings.top_p < 1 || settings.min_p > 0));
  }
  return true;
}

// Whether a setting can change a pick, given the others.
bool matters(const SamplingField& field, const S& settings) {
  const auto is = [&](auto... fields) { return ((field == SamplingField(fields)) || ...); };
  const bool counts = settings.presence_penalty != 0 || settings.frequency_penalty != 0;
  if (is(&S::draw)) {
    return has_temperature(settings);
  }
  if (is(&S::dynatemp_exponent)) {
    return settings.dynatemp_range > 0;
  }
  if (is(&S::dry_multiplier, &S::dry_base, &S::dry_allowed_length, &S::dry_penalty_last_n,
         &S::dry_sequence_breakers, &S::dry_breaker_tokens)) {
    return settings.dry_multiplier > 0 && settings.dry_penalty_last_n != 0;
  }
  if (is(&S::repetition_penalty, &S::repetition_window)) {
    return settings.repetition_penalty != 1 && settings.repetition_window != 0;
  }
  if (is(&S::presence_penalty, &S::frequency_penalty, &S::penalty_window, &S::penalize_prompt)) {
    return counts && settings.penalty_window != 0;
  }
  return filter_matters(field, settings);
}

// Some settings have a second value for "off", such as a top_k of -1. Resets those to the default.
S without_explicit_offs(S settings) {
  const S defaults;
  settings.top_k = std::max<std::int64_t>(settings.top_k, 0);
  if (settings.repetition_window == 0) {
    settings.repetition_window = defaults.repetition_window;
  }
  if (settings.penalty_window == 0) {
    settings.penalty_window = defaults.penalty_window;
  }
  if (settings.dry_penalty_last_n == 0) {
    settings.dry_penalty_last_n = defaults.dry_penalty_last_n;
  }
  if (settings.top_n_sigma <= 0) {
    settings.top_n_sigma = defaults.top_n_sigma;
  }
  return settings;
}

}  // namespace

std::vector<std::string> default_dry_breakers() { return {"\n", ":", "\"", "*"}; }

std::span<const Setting<SamplingField>> sampling_settings() { return kSettings; }

std::string_view to_string(Draw draw) { return draw == Draw::cdf ? "cdf" : "gumbel"; }

void validate(const SamplingSettings& settings) {
  base::check_ranges(settings, sampling_settings());
  check_logit_bias(settings.logit_bias);
  base::check_not_negative("banned_tokens", settings.banned_tokens);
  base::check_not_negative("dry_breaker_tokens", settings.dry_breaker_tokens);
  check_breakers(settings.dry_sequence_breakers);
  if (settings.draw != Draw::cdf && settings.draw != Draw::gumbel) {
    throw SettingError("draw", "draw must be cdf or gumbel, not " +
                                   std::to_string(static_cast<int>(settings.draw)));
  }
}

bool uses_seed(const SamplingSettings& settings) {
  return has_temperature(settings) || (asks_for_xtc(settings) && !settings.temperature_first);
}

std::vector<std::string_view> idle_settings(const SamplingSettings& settings) {
  const S defaults;
  const S asked = without_explicit_offs(settings);
  const auto differs = [&](auto field) { return asked.*field != defaults.*field; };
  std::vector<std::string_view> idle;
  for (const Setting<SamplingField>& setting : kSettings) {
    if (std::visit(differs, setting.field) && !matters(setting.field, settings)) {
      idle.push_back(setting.name);
    }
  }
  return idle;
}

void refuse_text_breakers(const SamplingSettings& settings) {
  if (settings.dry_multiplier > 0 && settings.dry_penalty_last_n != 0 &&
      !std::ranges::all_of(settings.dry_sequence_breakers,
                           [](const std::string& text) { return text.empty(); })) {
    throw SettingError(
        "dry_sequence_breakers",
        "dry_sequence_breakers are text, and this sampler has no vocabulary: make them empty, and "
        "give any ids in dry_breaker_tokens");
  }
}

}  // namespace nextok
