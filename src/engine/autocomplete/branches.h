#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/reply/transcript.h"
#include "nextok/engine/request.h"

namespace nextok::engine {

// Other ways to start a reply. Each follows it for some of `steps`, which have their rows, and then
// takes one of the `width` tokens that the sampler gives when those before them are banned. The
// start with the highest raw probability is first.
std::vector<std::vector<Picked>> branches_of(const Transcript& reply, std::span<const Step> steps,
                                             std::size_t width);

}  // namespace nextok::engine
