#pragma once

#include <vector>

#include "engine/core.h"
#include "nextok/engine/complete.h"

namespace nextok::engine {

// Decodes the request's reply, and as many others with different first words as options.candidates
// asks for. The main reply comes first, and `on_step` follows it.
std::vector<Candidate> find_candidates(Core& core, const Request& request,
                                       const CompleteOptions& options, const StepCallback& on_step);

}  // namespace nextok::engine
