#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/transport/http.h"

namespace nextok::server {

struct AccessOptions {
  std::vector<std::string> api_keys;
  std::vector<std::string> allowed_hosts;    // Names, with no port.
  std::vector<std::string> allowed_origins;  // As a browser sends them, or *.
};

bool is_loopback(std::string_view host);

// In lower-case hexadecimal.
std::string sha256(std::string_view text);

// Names a key without giving it away: the first 32 hexadecimal digits of its SHA-256.
std::string key_id(std::string_view key);

// Throws InputError for a value that could never match.
void validate(const AccessOptions& options);

// Checks a request's Host, Origin and API key. Each check throws HttpError.
class Access {
 public:
  Access(AccessOptions options, std::string_view bound_host);

  // Stops DNS rebinding: a web page can resolve its name to loopback, but cannot change its Host.
  void check_host(const HttpRequest& request) const;

  // Returns the CORS headers of the response.
  [[nodiscard]] Headers check_origin(const HttpRequest& request) const;

  // Returns the key_id() of the request's key, which is empty on a server that has none.
  [[nodiscard]] std::string check_key(const HttpRequest& request) const;

 private:
  AccessOptions options_;
  bool checks_host_;
};

}  // namespace nextok::server
