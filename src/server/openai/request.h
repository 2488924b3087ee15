#pragma once

#include "server/context.h"

// What OpenAI's two generating routes read in the same way.
namespace nextok::server::openai {

// How the response is to be written.
struct ResponseOptions {
  bool streams = false;
  bool streams_usage = false;
  bool has_logprobs = false;
  bool policy_logprobs = false;

  [[nodiscard]] const TokenScores& scores_of(const TokenRecord& record) const {
    return policy_logprobs ? record.policy : record.raw;
  }
};

// Reads all of a request but its prompts and its chat options.
ResponseOptions read_request(RequestContext& context, GenerateRequest& request);

}  // namespace nextok::server::openai
