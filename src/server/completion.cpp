#include "server/completion.h"

#include <utility>

#include "server/generation.h"
#include "server/limits.h"
#include "server/settings.h"

namespace nextok::server {

ServedCompletion serve_completion(RequestContext& context, std::string_view text,
                                  CompleteOptions options) {
  RequestBody& body = context.body;
  Service& service = context.service;
  if (body.flag("stream").value_or(false)) {
    throw InputError("stream", "stream true is not supported: a suggestion comes whole");
  }
  Options named;
  named.set(&RequestOptions::keep_end, true, Source::fallback);
  read_settings(context.reading(), named);
  options.cache_scope = cache_scope(context);
  options.cancel = context.ticket->cancel();
  RequestPolicy policy = service.policy;
  policy.limits.reply_tokens = kMaxSuggestedTokens;
  PreparedCompletion prepared =
      prepare_completion(service.engine.model(), std::move(options), std::move(named), policy);
  body.warn(prepared.warnings);
  body.drop_values();

  Completion completion = complete(service.engine, text, prepared.options);
  body.warn(completion.warnings);
  service.metrics.count_reply(completion.best().reply);
  return {std::move(completion), std::move(prepared.settings)};
}

}  // namespace nextok::server
