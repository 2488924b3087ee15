#pragma once

#include "server/context.h"

namespace nextok::server {

// Reads the options that every generating route takes, which is all but a chat's. Refuses the
// fields of other servers that would change the reply, unless the route has read them.
void read_settings(RequestContext& context, Options& options);

// The settings that a request with these options gets: its own, then the server's and the model's.
ReplySettings settings_in_effect(const Service& service, const Options& options);

}  // namespace nextok::server
