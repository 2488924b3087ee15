#pragma once

#include "bench/figure.h"
#include "bench/timing.h"
#include "nextok/engine.h"

namespace nextok::bench {

// Speed against no drafting, and acceptance, for each mode on text that repeats its prompt and on
// text that does not. The drafter is `lookup`, or the engine's draft model.
Figures time_speculation(const Engine& engine, DraftSource drafter, const Progress& progress);

}  // namespace nextok::bench
