#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "model/hub/environment.h"
#include "model/reporter.h"

namespace nextok::model::hub {

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  // With names in lower case.

  [[nodiscard]] bool ok() const { return status / 100 == 2; }
  // Empty if there is no such header.
  [[nodiscard]] std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
  // The status, and the hub's own words if it gave any.
  [[nodiscard]] std::string describe() const;
};

struct Request {
  std::string path;                              // After the endpoint, not yet escaped.
  std::string last_segment = {};                 // Follows the path. Its slashes are escaped too.
  std::string subject;                           // What messages call the thing requested.
  std::uint64_t offset = 0;                      // The first byte wanted.
  std::chrono::duration<double> idle_timeout{};  // The longest wait for the next byte.
  // Takes each piece of a successful response's body. Without it the request is a HEAD.
  std::function<void(const Response&, std::string_view)> on_body;
};

// Requests to the hub's endpoint, over connections that are kept open.
class Http {
 public:
  Http(Network network, const Reporter& reporter);

  // One attempt, with its redirects; the token goes only to the endpoint's own origin. Throws a
  // Transient for what is worth another attempt, and returns any other status.
  Response send(const Request& request);

  [[nodiscard]] const Network& network() const { return network_; }
  // The endpoint's scheme, host and port, without any password.
  [[nodiscard]] const std::string& origin() const { return origin_; }

 private:
  Response exchange(const Request& request, const std::string& url, bool with_token);

  Network network_;
  const Reporter* reporter_;
  std::string origin_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace nextok::model::hub
