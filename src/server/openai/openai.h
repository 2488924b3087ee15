#pragma once

#include <string>
#include <string_view>

#include "server/context.h"

// OpenAI's dialect. A route throws InputError or HttpError to refuse, and so may its stream.
namespace nextok::server::openai {

HttpResponse chat_completions(RequestContext& context);
HttpResponse completions(RequestContext& context);

// The prompt of /v1/completions, or one of its list: text, or token ids. A text is moved out.
Prompt take_prompt(OrderedJson& prompt);

// `param` is the top-level field that is at fault, or empty.
std::string error_body(const HttpError& error, std::string_view param);

}  // namespace nextok::server::openai
