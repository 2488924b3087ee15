// Whose caches a request may reuse.

#include "server/routes.h"

namespace nextok::server {

void choose_cache(Call& call, Request& request) {
  Json scope = {call.client_address};
  for (const std::string_view key : {"cache_salt", "user", "safety_identifier"}) {
    scope.push_back(call.fields.text(key).value_or(""));
  }
  request.cache_scope = json::dump(scope);
  request.cache_prompt = call.fields.flag("cache_prompt").value_or(true);
}

}  // namespace nextok::server
