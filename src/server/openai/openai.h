#pragma once

#include <string>
#include <string_view>

#include "server/context.h"

// OpenAI's dialect. A route throws InputError or HttpError to refuse, and so may its stream.
namespace nextok::server::openai {

HttpResponse chat_completions(RequestContext& context);
HttpResponse completions(RequestContext& context);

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

// Reads what both routes share: all of a request but its prompts and its chat options.
ResponseOptions read_request(RequestContext& context, GenerateRequest& request);

// The prompt of /v1/completions, or one of its list: text, or token ids. A text is moved out.
Prompt take_prompt(OrderedJson& prompt);

// `param` is the top-level field that is at fault, or empty.
std::string error_body(const HttpError& error, std::string_view param);

}  // namespace nextok::server::openai
