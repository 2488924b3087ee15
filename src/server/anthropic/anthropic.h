#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "server/generation.h"

// Anthropic's dialect. A route throws InputError or HttpError to refuse, and so may its stream.
namespace nextok::server::anthropic {

HttpResponse messages(RequestContext& context);
HttpResponse count_tokens(RequestContext& context);

std::unique_ptr<ResponseWriter> make_writer(const Service& service, bool streams,
                                            std::size_t prompt_tokens);

// This API has no place for `param`, but the message names the field.
std::string error_body(const HttpError& error, std::string_view param);

}  // namespace nextok::server::anthropic
