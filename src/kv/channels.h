#pragma once

// Steps on one head's channels for one token, held as floats.

#include <array>
#include <cstddef>

#include "nextok/kv/format.h"
#include "nextok/kv/view.h"

namespace nextok::kv {

using Channels = std::array<float, kMaxHeadSize>;

void gather(const View& view, std::size_t token, std::size_t head, float* channels);
void scatter(const float* channels, const MutableView& view, std::size_t token, std::size_t head);

}  // namespace nextok::kv
