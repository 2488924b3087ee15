// Whose caches a request may reuse.

#include "model/digest.h"
#include "server/routes.h"

namespace nextok::server {

std::string cache_scope(Call& call) {
  Json parts = {call.key_id.empty() ? call.client_address : call.key_id};
  for (const std::string_view key : {"cache_salt", "user", "safety_identifier"}) {
    const Json* value = call.fields.take(key);
    parts.push_back(value != nullptr ? *value : Json());
  }
  // Each cache keeps its scope, and a salt may be long.
  model::Digest digest(model::Digest::Kind::sha256);
  digest.add(json::dump(parts));
  return digest.hex();
}

void choose_cache(Call& call, Request& request) {
  request.cache_scope = cache_scope(call);
  request.cache_prompt = call.fields.flag("cache_prompt").value_or(true);
}

}  // namespace nextok::server
