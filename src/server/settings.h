#pragma once

#include "nextok/engine/request_options.h"
#include "server/request_body.h"

namespace nextok::server {

// Reads the options that every generating route takes, which is all but a chat's. Refuses the
// fields of other servers that would change the reply, unless the route has read them.
void read_settings(RequestBody& body, Options& options);

}  // namespace nextok::server
