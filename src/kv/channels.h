#pragma once

// Steps on one token's channels, held as floats.

#include <array>
#include <cstddef>

#include "nextok/kv/format.h"
#include "nextok/kv/view.h"

namespace nextok::kv {

using Channels = std::array<float, kMaxHeadSize>;

void gather(const View& view, std::size_t token, std::size_t head, float* channels);
// The channels of neighbouring heads, one after another: in the view itself if they lie so there,
// and otherwise in `spare`.
const float* gather_heads(const View& view, std::size_t token, std::size_t first, std::size_t heads,
                          Channels& spare);
void scatter(const float* channels, const MutableView& view, std::size_t token, std::size_t head);

}  // namespace nextok::kv
