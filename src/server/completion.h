#pragma once

#include <string_view>

#include "server/context.h"

namespace nextok::server {

struct ServedCompletion {
  Completion completion;
  ReplySettings settings;
};

// What the autocomplete routes share. It reads the body's settings over `options`, and runs
// complete() with the server's defaults and limits, in the caller's cache scope. The work stops if
// the client leaves. The warnings join those of the body.
ServedCompletion serve_completion(RequestContext& context, std::string_view text,
                                  CompleteOptions options);

}  // namespace nextok::server
