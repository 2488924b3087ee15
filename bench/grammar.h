#pragma once

#include <functional>
#include <string_view>

#include "bench/figure.h"
#include "nextok/engine/engine.h"

namespace nextok::bench {

// The rate of decoding under a JSON schema, and its share of the rate with none: when greedy, at
// top_k 40, and with top_k off. The model needs a chat template.
Figures time_grammar(const Engine& engine, const std::function<void(std::string_view)>& progress);

}  // namespace nextok::bench
