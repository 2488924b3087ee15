#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/http.h"

namespace nextok::server {

struct AccessOptions {
  std::optional<std::string> api_key;
  std::vector<std::string> allowed_hosts;    // Names, with no port.
  std::vector<std::string> allowed_origins;  // As a browser sends them, or *.
};

bool is_loopback(std::string_view host);

// Throws InputError for a value that could never match.
void validate(const AccessOptions& options);

// Who may call. The checks throw HttpError.
class Access {
 public:
  Access(AccessOptions options, std::string_view bound_host);

  // A web page can make its own name resolve to loopback, but cannot change the Host that is sent.
  void check_host(const HttpRequest& request) const;

  // Returns the CORS headers of the response.
  [[nodiscard]] Headers check_origin(const HttpRequest& request) const;

  void check_key(const HttpRequest& request) const;

 private:
  AccessOptions options_;
  bool checks_host_;
};

}  // namespace nextok::server
