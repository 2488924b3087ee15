#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/chat/chat.h"
#include "engine/model.h"
#include "nextok/engine/engine.h"
#include "server/fields.h"
#include "server/http.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/traffic.h"

namespace nextok::server {

// A model whose template is missing or unusable still serves the other routes.
struct ChatService {
  std::optional<engine::Chat> turns = {};
  std::string refusal = {};  // Why there are none.
  json::OrderedJson defaults;
};

ChatService open_chat(const std::shared_ptr<const engine::Model>& model, const std::string& fields);

// What all requests share.
struct Service {
  std::shared_ptr<const engine::Model> model;
  Engine engine;
  ServerOptions options;
  Json settings;
  ChatService chat;
  // Computed in the background, since that reads all the weights.
  std::shared_future<Json> system_fingerprint;
  std::int64_t started = 0;
  Metrics metrics = {};
  Traffic traffic;
};

// One request. It lasts until its response has been sent.
struct Call {
  Service& service;
  std::string path;
  std::string client_address;
  std::string key_id = {};            // Empty on a server that has no key.
  Fields fields = {};                 // These two are for POST
  std::unique_ptr<Visit> visit = {};  // alone.
};

// Seconds since 1970.
std::int64_t unix_time();

// Each route throws InputError or HttpError to refuse, and so may the stream that it returns.
HttpResponse chat_completions(Call& call);
HttpResponse completions(Call& call);
HttpResponse list_models(Call& call);
HttpResponse describe_model(Call& call);
HttpResponse tokenize(Call& call);
HttpResponse detokenize(Call& call);
HttpResponse tokenizer_info(Call& call);
HttpResponse save_state(Call& call);
HttpResponse restore_state(Call& call);
HttpResponse delete_state(Call& call);
HttpResponse page(Call& call);

// The response of a POST that generates nothing: `body`, and the call's warnings.
HttpResponse answer(Call& call, Json body);

// A prompt of /v1/completions: text, or a list of token ids.
std::vector<Token> read_prompt(Call& call, const Json& prompt);

// The caller's own, narrowed by the request's cache_salt, user and safety_identifier.
std::string cache_scope(Call& call);
// Sets the request's cache_scope and cache_prompt.
void choose_cache(Call& call, Request& request);

// From `messages` and the other fields of a chat.
ChatTurn read_turn(Call& call);

}  // namespace nextok::server
