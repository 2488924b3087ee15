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

// One request, as its route sees it. It lasts until its response has been sent.
struct RequestContext {
  Service& service;
  std::string path;
  std::string client_address;
  std::string key_id = {};  // Empty on a server that has no key.
  // Only a POST has these two.
  RequestBody body = {};
  std::unique_ptr<Ticket> ticket = {};
};

// Seconds since 1970.
std::int64_t unix_time();

}  // namespace nextok::server
