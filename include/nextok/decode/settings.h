#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "nextok/setting.h"
#include "nextok/token.h"

namespace nextok {

enum class LogprobLevel : std::uint8_t { off, summary, tokens };

// decode_settings() and docs/reference/settings.md say what each field means.
struct DecodeSettings {
  std::int64_t max_tokens = -1;
  std::int64_t min_tokens = 0;
  bool ignore_eos = false;
  std::vector<std::string> stop;
  std::vector<Token> stop_token_ids;
  bool single_line = false;
  bool stop_at_line_break = false;
  bool force_word_continuation = false;
  bool token_healing = false;
  bool stop_at_likely_end = false;
  LogprobLevel logprob_level = LogprobLevel::off;
  std::int64_t top_logprobs = 0;
  bool reveal_reasoning = false;
  bool stop_at_sentence_end = false;
  std::int64_t max_words = 0;
  std::vector<std::string> banned_strings;

  bool operator==(const DecodeSettings&) const = default;
};

using DecodeField =
    std::variant<double DecodeSettings::*, std::int64_t DecodeSettings::*, bool DecodeSettings::*,
                 std::vector<std::string> DecodeSettings::*, std::vector<Token> DecodeSettings::*,
                 LogprobLevel DecodeSettings::*>;

// The description of every field of DecodeSettings, in the struct's order.
std::span<const Setting<DecodeField>> decode_settings();

std::string_view to_string(LogprobLevel level);

// Throws SettingError for a value out of range, or for two that contradict each other.
void validate(const DecodeSettings& settings);

}  // namespace nextok
