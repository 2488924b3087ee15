#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "nextok/setting.h"
#include "nextok/token.h"

namespace nextok {

enum class Draw : std::uint8_t { cdf, gumbel };

// A bias of this value bans its token.
inline constexpr double kBanBias = -100;

struct TokenBias {
  Token token = 0;
  double bias = 0;

  bool operator==(const TokenBias&) const = default;
};

using TokenSequences = std::vector<std::vector<Token>>;

// A function, since g++ 12 crashes on a list of strings as a member's default.
std::vector<std::string> default_dry_breakers();

// sampling_settings() and docs/reference/settings.md say what each field means.
struct SamplingSettings {
  double temperature = 0;
  std::int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
  bool temperature_first = false;
  std::int64_t top_p_prefilter = 0;
  double repetition_penalty = 1;
  std::int64_t repetition_window = 64;
  double presence_penalty = 0;
  double frequency_penalty = 0;
  std::int64_t penalty_window = -1;
  bool penalize_prompt = false;
  std::vector<TokenBias> logit_bias;
  std::vector<Token> banned_tokens;
  std::optional<std::uint64_t> seed;  // A negative seed is its two's complement.
  Draw draw = Draw::cdf;
  double dry_multiplier = 0;
  double dry_base = 1.75;
  std::int64_t dry_allowed_length = 2;
  std::int64_t dry_penalty_last_n = -1;
  std::vector<std::string> dry_sequence_breakers = default_dry_breakers();
  std::vector<Token> dry_breaker_tokens = {};
  double top_n_sigma = -1;
  double typical_p = 1;
  double xtc_probability = 0;
  double xtc_threshold = 0.1;
  double dynatemp_range = 0;
  double dynatemp_exponent = 1;

  bool operator==(const SamplingSettings&) const = default;
};

using SamplingField =
    std::variant<double SamplingSettings::*, std::int64_t SamplingSettings::*,
                 bool SamplingSettings::*, std::vector<TokenBias> SamplingSettings::*,
                 std::vector<Token> SamplingSettings::*,
                 std::optional<std::uint64_t> SamplingSettings::*, Draw SamplingSettings::*,
                 std::vector<std::string> SamplingSettings::*>;

// The description of every field of SamplingSettings, in the struct's order.
std::span<const Setting<SamplingField>> sampling_settings();

std::string_view to_string(Draw draw);

// Throws SettingError for a value out of range, a negative id, or an id twice in logit_bias.
void validate(const SamplingSettings& settings);

// Whether picks depend on the seed: above temperature 0, or with a dynamic temperature or XTC.
bool uses_seed(const SamplingSettings& settings);

// The names of the settings that differ from their defaults, yet cannot change a pick given the
// others: a seed or a filter at temperature 0, or a window whose penalty is off.
std::vector<std::string_view> idle_settings(const SamplingSettings& settings);

// For a caller that has no vocabulary: throws SettingError if DRY is on, with breakers that are
// text.
void refuse_text_breakers(const SamplingSettings& settings);

}  // namespace nextok
