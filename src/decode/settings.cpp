#include "nextok/decode/settings.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/check_settings.h"
#include "decode/text/stops.h"
#include "nextok/decode/option_set.h"
#include "nextok/error.h"

namespace nextok {
namespace {

using S = DecodeSettings;

constexpr auto kSettings = std::to_array<Setting<DecodeField>>({
    {.name = "max_tokens",
     .field = &S::max_tokens,
     .valid = "an integer, -1 or more",
     .help = "The most tokens in the reply; -1 is no limit",
     .range = {.min = -1}},
    {.name = "min_tokens",
     .field = &S::min_tokens,
     .valid = "an integer, 0 or more",
     .help = "No end token, stop token or stop string ends the reply within this many tokens",
     .range = {.min = 0}},
    {.name = "ignore_eos",
     .field = &S::ignore_eos,
     .valid = "true or false",
     .help = "Keeps the model's end tokens in the reply, with no text, and goes on"},
    {.name = "stop",
     .field = &S::stop,
     .valid = "a string or a list of strings",
     .help = "Text that ends the reply, and is left out of it"},
    {.name = "stop_token_ids",
     .field = &S::stop_token_ids,
     .valid = "a list of token ids",
     .help = "More tokens that end the reply, and are left out of it"},
    {.name = "single_line",
     .field = &S::single_line,
     .valid = "true or false",
     .help = "Masks the tokens that hold a line break"},
    {.name = "stop_at_line_break",
     .field = &S::stop_at_line_break,
     .valid = "true or false",
     .help = "Ends the reply at its first line break, which is left out"},
    {.name = "force_word_continuation",
     .field = &S::force_word_continuation,
     .valid = "true or false",
     .help = "Masks the tokens that start with white space, for the first token only"},
    {.name = "token_healing",
     .field = &S::token_healing,
     .valid = "true or false",
     .help = "Backs up over the prompt's unfinished tail, so that the model can finish it"},
    {.name = "stop_at_likely_end",
     .field = &S::stop_at_likely_end,
     .valid = "true or false",
     .help = "Ends the reply where an end token has the highest raw logit, whatever the draw"},
    {.name = "logprob_level",
     .field = &S::logprob_level,
     .valid = "off, summary or tokens",
     .help = "Reports logprobs: a summary, or also a record for each token"},
    {.name = "top_logprobs",
     .field = &S::top_logprobs,
     .valid = "an integer from 0 to 20",
     .help = "How many alternatives each token's record lists",
     .range = {.min = 0, .max = 20}},
    {.name = "reveal_reasoning",
     .field = &S::reveal_reasoning,
     .valid = "true or false",
     .help = "Keeps the ids, bytes and alternatives of reasoning tokens in their records"},
    {.name = "stop_at_sentence_end",
     .field = &S::stop_at_sentence_end,
     .valid = "true or false",
     .help = "Ends the reply after its first sentence, whose full stop stays"},
    {.name = "max_words",
     .field = &S::max_words,
     .valid = "an integer, 0 or more",
     .help = "Ends the reply after this many words; 0 is no limit",
     .range = {.min = 0}},
    {.name = "banned_strings",
     .field = &S::banned_strings,
     .valid = "a string or a list of strings",
     .help = "Text that the reply never holds, in any tokens; case counts",
     .alias = "bad_words"},
});

}  // namespace

std::span<const Setting<DecodeField>> decode_settings() { return kSettings; }

std::string_view to_string(LogprobLevel level) {
  switch (level) {
    case LogprobLevel::summary:
      return "summary";
    case LogprobLevel::tokens:
      return "tokens";
    case LogprobLevel::off:
      break;
  }
  return "off";
}

std::string idle_warning(const SamplingSettings& settings, std::string_view name) {
  SamplingSettings warm = settings;
  warm.temperature = 0.5;
  const bool is_temperature_to_blame = !uses_seed(settings) && settings.typical_p == 1 &&
                                       std::ranges::count(idle_settings(warm), name) == 0;
  return std::string(name) + " has no effect " +
         (is_temperature_to_blame ? "at temperature 0, which always picks the best token"
                                  : "with the other settings as they are");
}

void validate(const DecodeSettings& settings) {
  base::check_ranges(settings, decode_settings());
  decoding::check_strings("stop", settings.stop);
  decoding::check_strings("banned_strings", settings.banned_strings);
  base::check_not_negative("stop_token_ids", settings.stop_token_ids);
  if (settings.max_tokens >= 0 && settings.min_tokens > settings.max_tokens) {
    throw SettingError("min_tokens", "min_tokens is " + std::to_string(settings.min_tokens) +
                                         ", above max_tokens, which is " +
                                         std::to_string(settings.max_tokens));
  }
  if (settings.ignore_eos && settings.stop_at_likely_end) {
    throw SettingError(
        "ignore_eos", "ignore_eos and stop_at_likely_end are both true, and contradict each other");
  }
  if (settings.logprob_level != LogprobLevel::tokens &&
      (settings.top_logprobs > 0 || settings.reveal_reasoning)) {
    const std::string name = settings.reveal_reasoning ? "reveal_reasoning" : "top_logprobs";
    throw SettingError(name, name + " needs logprob_level tokens, not " +
                                 std::string(to_string(settings.logprob_level)));
  }
}

}  // namespace nextok
