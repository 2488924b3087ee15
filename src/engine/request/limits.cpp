#include "engine/request/limits.h"

#include <fmt/format.h>

#include <utility>

namespace nextok::engine {
namespace {

void check_count(std::string_view field, std::size_t count, std::string_view unit,
                 std::size_t limit) {
  if (count > limit) {
    throw InputError(field, fmt::format("{} has {} {}, more than {}", field, count, unit, limit));
  }
}

// Returns the size of all of them.
std::size_t check_strings(std::string_view field, std::span<const std::string> strings,
                          std::size_t limit) {
  std::size_t bytes = 0;
  for (const std::string& string : strings) {
    if (string.size() > limit) {
      throw InputError(field, fmt::format("{} has a string of {} bytes, more than {}", field,
                                          string.size(), limit));
    }
    bytes += string.size();
  }
  return bytes;
}

}  // namespace

void check_lists(const Options& options, const RequestLimits& limits) {
  const auto& sampling = options.part<SamplingSettings>();
  const auto& reply = options.part<DecodeSettings>();
  check_count("stop_token_ids", reply.stop_token_ids.size(), "ids", limits.stop_tokens);
  check_count("logit_bias", sampling.logit_bias.size(), "ids", limits.biases);
  check_count("banned_tokens", sampling.banned_tokens.size(), "ids", limits.listed_tokens);
  check_count("dry_breaker_tokens", sampling.dry_breaker_tokens.size(), "ids",
              limits.listed_tokens);
  check_count("stop", reply.stop.size(), "strings", limits.stops);
  check_strings("stop", reply.stop, limits.stop_bytes);
  check_count("banned_strings", reply.banned_strings.size(), "strings", limits.banned_strings);
  check_count("banned_strings",
              check_strings("banned_strings", reply.banned_strings, limits.stop_bytes),
              "bytes in all", limits.banned_bytes);
}

void check_prompts(std::span<const std::vector<Token>> prompts, std::size_t choices,
                   const RequestLimits& limits) {
  std::size_t tokens = 0;
  for (const std::vector<Token>& prompt : prompts) {
    tokens += prompt.size();
  }
  check_count("prompt", tokens, "tokens in all", limits.prompt_tokens);
  if (tokens * choices > limits.choice_prompt_tokens) {
    throw InputError("n", fmt::format("n {} times the prompt's {} tokens is more than {}", choices,
                                      tokens, limits.choice_prompt_tokens));
  }
}

bool share_tokens(DecodeSettings& settings, std::size_t replies, std::size_t room,
                  const RequestLimits& limits) {
  const std::size_t share = limits.reply_tokens / replies;
  if (share >= room) {
    return false;
  }
  // Clients often allow far more tokens than the model will write, so only a reply that is sure to
  // pass its share is refused.
  const auto check = [&](std::string_view name, std::int64_t tokens) {
    if (std::cmp_greater(tokens, share)) {
      throw InputError(
          name, fmt::format("{} {} for each of {} choices is more than {} tokens in all", name,
                            tokens, replies, limits.reply_tokens));
    }
  };
  check("min_tokens", settings.min_tokens);
  check("max_tokens", settings.ignore_eos ? settings.max_tokens : 0);
  if (settings.max_tokens >= 0 && std::cmp_less_equal(settings.max_tokens, share)) {
    return false;
  }
  settings.max_tokens = static_cast<std::int64_t>(share);
  return true;
}

}  // namespace nextok::engine
