#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/context.h"

// OpenAI's dialect. A route throws InputError or HttpError to refuse, and so may its stream.
namespace nextok::server::openai {

HttpResponse chat_completions(RequestContext& context);
HttpResponse completions(RequestContext& context);
HttpResponse responses(RequestContext& context);

// How the response is to be written.
struct ResponseOptions {
  bool streams = false;
  bool streams_usage = false;
  bool has_logprobs = false;
  bool policy_logprobs = false;
  bool has_echo = false;

  [[nodiscard]] const TokenScores& scores_of(const TokenRecord& record) const {
    return policy_logprobs ? record.policy : record.raw;
  }
};

// Read the body of /v1/chat/completions, and that of /v1/completions.
ResponseOptions read_chat(const ReadContext& context, GenerateRequest& request);
ResponseOptions read_completion(const ReadContext& context, GenerateRequest& request);

// The prompt of /v1/completions, or one of its list: text, or token ids. A text is moved out.
Prompt take_prompt(OrderedJson& prompt);

// The field `prompt`: one of those, or a list of them, each of which is to have `choices` replies.
std::vector<Prompt> take_prompts(RequestBody& body, std::size_t choices);

// Whether the field logprobs_mode asks for the policy's.
bool read_policy_logprobs(RequestBody& body);

// `param` is the top-level field that is at fault, or empty.
std::string error_body(const HttpError& error, std::string_view param);

}  // namespace nextok::server::openai
