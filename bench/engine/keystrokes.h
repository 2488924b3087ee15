#pragma once

#include <cstddef>
#include <string_view>

#include "bench/harness/model.h"
#include "bench/harness/report.h"

namespace nextok::bench {

// Autocomplete's latency after `depth` tokens of the text: for a keystroke, for four candidates,
// and for a new engine with and without a snapshot. Throws InputError if the text is too short.
Figures time_keystrokes(EngineFactory& engines, std::string_view text, std::size_t depth);

}  // namespace nextok::bench
