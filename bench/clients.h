#pragma once

#include <cstddef>
#include <span>

#include "bench/figure.h"
#include "nextok/engine/engine.h"

namespace nextok::bench {

// Each of `clients` threads takes the next request when it has its last reply, as the clients of a
// server do. Throws what a request throws.
Figures time_clients(const Engine& engine, std::span<const Request> requests, std::size_t clients);

}  // namespace nextok::bench
