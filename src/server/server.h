#pragma once

#include <chrono>
#include <memory>

#include "engine/model.h"
#include "nextok/engine/engine.h"
#include "server/http.h"
#include "server/options.h"

namespace nextok::server {

// Serves an engine, as docs/reference/http-api.md describes, until it is stopped or destroyed.
class Server {
 public:
  // `http` must outlive it, and `model` be the engine's. Throws InputError for bad options.
  Server(HttpServer& http, const std::shared_ptr<const engine::Model>& model, const Engine& engine,
         const ServerOptions& options);
  Server(const Server&) = delete;
  Server(Server&&) = delete;
  Server& operator=(const Server&) = delete;
  Server& operator=(Server&&) = delete;
  ~Server();

  // Refuses new requests, and waits this long for those in flight. The rest end with an error.
  void drain(std::chrono::milliseconds grace);

 private:
  class Router;

  HttpServer* http_;
  std::unique_ptr<Router> router_;
};

}  // namespace nextok::server
