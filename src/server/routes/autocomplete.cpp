// complete(), with the options and the JSON of the command.

#include <utility>

#include "nextok/engine/report.h"
#include "server/completion.h"
#include "server/generation.h"
#include "server/routes/routes.h"
#include "server/settings.h"

namespace nextok::server {

HttpResponse autocomplete(RequestContext& context) {
  RequestBody& body = context.body;
  const std::optional<std::string> text = body.text("text");
  if (!text) {
    throw InputError("text", "text is required: what stands before the caret");
  }
  CompleteOptions options = {.suffix = read_suffix(context.reading()),
                             .candidates = body.count("candidates", 1, kMaxCandidates).value_or(1)};
  if (const OrderedJson* least = body.take("min_confidence")) {
    json::read(*least, {"min_confidence", "a number from 0 to 1", {0, 1}}, options.min_confidence);
  }
  const auto [completion, settings] = serve_completion(context, *text, std::move(options));
  Json report = completion_json(completion);
  report["runtime"] = context.service.engine.info().runtime;
  report["system_fingerprint"] = context.service.system_fingerprint.get();
  report["settings"] = json::report(settings);
  report["warnings"] = body.warnings();
  return post_response(context, std::move(report));
}

}  // namespace nextok::server
