#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "nextok/engine/engine.h"
#include "nextok/engine/request_options.h"
#include "server/transport/access.h"
#include "server/transport/http.h"

namespace nextok::server {

inline constexpr std::size_t kDefaultQueue = 64;
// These hold only their unparsed bodies, so a burst costs far less memory than a longer queue.
inline constexpr std::size_t kMaxWaiting = 2048;

struct ServerOptions {
  std::string model_name;
  Options defaults = {};  // For what a request does not give. Their source is Source::server.
  AccessOptions access = {};
  // Requests that may be in flight beyond the engine's `parallel`. More get a 429. With none given,
  // that is kDefaultQueue, and kMaxWaiting more wait for a place.
  std::optional<std::size_t> queue = {};
  std::optional<std::filesystem::path> state_dir = {};
  bool logs_requests = false;  // Otherwise only the server's own failures are logged.
  std::function<void(std::string_view line)> log = {};  // One thread calls it at a time.
};

// Serves an engine, as docs/reference/http-api.md describes, until it is stopped or destroyed.
class Server {
 public:
  // `http` must outlive it. Throws InputError for bad options.
  Server(HttpServer& http, const Engine& engine, const ServerOptions& options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Refuses new requests, and waits this long for those in flight. The rest end with an error.
  void drain(std::chrono::milliseconds grace);

 private:
  class Router;

  HttpServer* http_;
  std::unique_ptr<Router> router_;
};

}  // namespace nextok::server
