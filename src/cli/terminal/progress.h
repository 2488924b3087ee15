#pragma once

#include "model/reporter.h"

namespace nextok::cli {

// Reports to standard error, with a bar on a terminal and a plain line for each tenth elsewhere,
// and is cancelled by Ctrl-C.
model::Reporter console_reporter();

}  // namespace nextok::cli
