#pragma once

#include "bench/harness/report.h"
#include "nextok/engine.h"

namespace nextok::bench {

// The speed-up and the acceptance rate of each draft mode with the engine's drafter, on text that
// repeats its prompt and on text that does not.
Figures time_speculation(const Engine& engine);

}  // namespace nextok::bench
