#pragma once

#include "server/context.h"

// The dialect of llama.cpp's server. A route throws InputError or HttpError to refuse.
namespace nextok::server::llama {

HttpResponse completion(RequestContext& context);
HttpResponse infill(RequestContext& context);
HttpResponse props(RequestContext& context);

}  // namespace nextok::server::llama
