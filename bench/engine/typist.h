#pragma once

#include <cstddef>
#include <string_view>

#include "bench/harness/report.h"
#include "nextok/engine/engine.h"

namespace nextok::bench {

// Types the text's first `bytes` once for each of several values of min_confidence, and gives the
// keystrokes saved and the wrong suggestions shown. Tab takes a suggestion if all of it is right.
Figures simulate_typist(const Engine& engine, std::string_view text, std::size_t bytes);

}  // namespace nextok::bench
