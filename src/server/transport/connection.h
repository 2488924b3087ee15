#pragma once

#include <string>

#include "server/transport/http.h"

namespace nextok::server {

// Answers the HTTP/1 requests on a socket, until the client leaves or idles, or until `stopping`
// is readable between two requests. Throws only if memory runs out. The caller closes the socket.
void serve_connection(int socket, const std::string& client_address, const HttpHandlers& handlers,
                      int stopping);

}  // namespace nextok::server
