// POST /score: score(), with the JSON of the command.

#include "nextok/engine/score.h"

#include <utility>

#include "server/generation.h"
#include "server/openai/openai.h"
#include "server/routes/routes.h"
#include "server/settings.h"

namespace nextok::server {
namespace {

ScoreRequest read_score_request(const ReadContext& context) {
  RequestBody& body = context.body;
  ScoreRequest request;
  OrderedJson* prompt = body.take("prompt");
  if ((prompt == nullptr) == (body.take("messages") == nullptr)) {
    throw InputError("prompt", "scores need either prompt or messages");
  }
  request.prompt = prompt != nullptr ? openai::take_prompt(*prompt) : body.take_json("messages");
  const OrderedJson* candidates = body.take("candidates");
  if (candidates == nullptr) {
    throw InputError("candidates", "candidates is missing: a list of the texts to score");
  }
  const json::Rule rule = {"candidates", "a list of strings"};
  if (!candidates->is_array()) {
    json::refuse(rule, *candidates);
  }
  json::read(*candidates, rule, request.candidates);
  if (body.flag("stream").value_or(false)) {
    throw InputError("stream", "stream true is not supported: scores come whole");
  }
  read_settings(context, request.options);
  body.read_options<ChatOptions>(request.options);
  return request;
}

}  // namespace

HttpResponse score_candidates(RequestContext& context) {
  const Service& service = context.service;
  ScoreRequest request = read_score_request(context.reading());
  request.options.set(&RequestOptions::cache_scope, cache_scope(context));
  request.cancel = context.ticket->cancel();
  context.body.drop_values();
  const PreparedScores prepared =
      prepare_scores(service.engine.model(), std::move(request), service.policy);
  context.body.warn(prepared.warnings);

  Json report = scores_json(score(service.engine, prepared));
  report["model"] = service.options.model_name;
  report["system_fingerprint"] = service.system_fingerprint.get();
  return post_response(context, std::move(report));
}

}  // namespace nextok::server
