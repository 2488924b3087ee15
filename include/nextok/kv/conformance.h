#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "nextok/kv/cache.h"

namespace nextok::kv {

struct ConformanceOptions {
  std::uint64_t seed = 1;
  std::size_t steps = 200;
};

// Runs random appends, trims, forks, batches, splits, saves and refused calls on caches from
// `make`, and compares each with a naive model after every step. `make` returns a new cache of the
// same format each time. Returns a line that describes the first fault, or nothing if all is well.
[[nodiscard]] std::optional<std::string> check_conformance(
    const std::function<std::unique_ptr<Cache>()>& make, const ConformanceOptions& options = {});

}  // namespace nextok::kv
