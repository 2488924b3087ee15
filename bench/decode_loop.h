#pragma once

#include "bench/figure.h"
#include "bench/timing.h"

namespace nextok::bench {

// What the loop costs a token, whether that grows with the reply, and what the worker overlaps.
Figures time_decode_loop(const Progress& progress);

// What classifying a vocabulary costs, and what its masks add to a pick.
Figures time_masks(const Progress& progress);

}  // namespace nextok::bench
