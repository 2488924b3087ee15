#pragma once

#include "server/context.h"

// The routes that are of no other server's dialect. Each throws InputError or HttpError to refuse.
namespace nextok::server {

HttpResponse autocomplete(RequestContext& context);
HttpResponse score_candidates(RequestContext& context);
HttpResponse list_models(RequestContext& context);
HttpResponse describe_model(RequestContext& context);
HttpResponse tokenize(RequestContext& context);
HttpResponse detokenize(RequestContext& context);
HttpResponse tokenizer_info(RequestContext& context);
HttpResponse save_state(RequestContext& context);
HttpResponse restore_state(RequestContext& context);
HttpResponse delete_state(RequestContext& context);
HttpResponse page(RequestContext& context);

// The response to a POST: `fields`, and the request's warnings.
inline HttpResponse post_response(RequestContext& context, Json fields) {
  fields["nextok"] = {{"warnings", context.body.warnings()}};
  return {json::dump(fields)};
}

}  // namespace nextok::server
