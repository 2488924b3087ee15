#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/prompt/prompt.h"
#include "json/settings.h"
#include "nextok/engine/request.h"
#include "server/limits.h"
#include "server/routes.h"

namespace nextok::server {

// What both generating routes read in the same way.
struct Plan {
  json::Resolved settings;  // With a seed.
  std::size_t choices = 1;
  bool streams = false;
  bool streams_usage = false;
  bool policy_logprobs = false;

  [[nodiscard]] bool has_logprobs() const {
    return settings.decoding.logprob_level == LogprobLevel::tokens;
  }
  [[nodiscard]] const TokenScores& scores_of(const TokenRecord& record) const {
    return policy_logprobs ? record.policy : record.raw;
  }
};

// `implied` has the settings that the route's own fields stand for. Throws InputError.
Plan read_plan(Call& call, const Json& implied);

// Gives a request all but its prompt. Throws InputError if the prompts, or the replies
// that are sure to follow, are too long.
void apply(Call& call, const Plan& plan, std::span<const std::vector<Token>> prompts,
           Request& request);

// Throws InputError if one is too long, or all are together.
void check_prompts(const Service& service, std::span<const std::vector<Token>> prompts,
                   std::size_t choices);

// Rendering and tokenizing stop at the context, and when the client leaves.
engine::PromptLimits prompt_limits(const Call& call);

// JSON has no infinities. This is OpenAI's stand-in.
inline double finite(double logprob) { return logprob > -9999 ? logprob : -9999; }

// A token's bytes as OpenAI names them: as text, or if they are not UTF-8 as in "bytes:\xe2\x9c".
std::string token_name(std::string_view bytes);

}  // namespace nextok::server
