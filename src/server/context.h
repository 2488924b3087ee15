#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <string>

#include "nextok/engine.h"
#include "server/monitoring/metrics.h"
#include "server/request_body.h"
#include "server/server.h"
#include "server/transport/admission.h"

namespace nextok::server {

// What all requests share.
struct Service {
  Engine engine;
  ServerOptions options;
  RequestPolicy policy;
  // Computed in the background, since that reads all the weights.
  std::shared_future<Json> system_fingerprint;
  std::int64_t started = 0;
  Metrics metrics = {};
  Admission admission;
};

// What it takes to read a request. A batch reads its lines so too, with no server around them.
struct ReadContext {
  RequestBody& body;
  const Engine& engine;
  const RequestPolicy& policy;
};

// One request, as its route sees it. It lasts until its response has been sent.
struct RequestContext {
  Service& service;
  std::string path;
  std::string client_address;
  std::string key_id = {};  // Empty on a server that has no key.
  // Only a POST has these two.
  RequestBody body = {};
  std::unique_ptr<Ticket> ticket = {};

  ReadContext reading() { return {body, service.engine, service.policy}; }
};

// Seconds since 1970.
std::int64_t unix_time();

}  // namespace nextok::server
