#pragma once

// Converts one head's channels between a caller's array, floats, and the stored record. A record
// has numbers or codes, then scales, then biases.

#include <array>
#include <cstddef>

#include "kv/simd/kernels.h"
#include "kv/storage/layout.h"
#include "nextok/kv/format.h"
#include "nextok/kv/view.h"

namespace nextok::kv {

using Channels = std::array<float, kMaxHeadSize>;

// Reads one head of one token from a caller's array, as floats. scatter() is the reverse.
void gather(const View& view, std::size_t token, std::size_t head, float* channels);
// Returns the channels of consecutive heads as one dense array. It points into the view if they are
// dense f32 there already, and otherwise to a copy in `spare`.
const float* gather_heads(const View& view, std::size_t token, std::size_t first, std::size_t heads,
                          Channels& spare);
void scatter(const float* channels, const MutableView& view, std::size_t token, std::size_t head);

struct alignas(float) Record : std::array<std::byte, kMaxHeadSize * sizeof(float)> {};

// The largest magnitude that a type can store.
float max_magnitude(Type type);

// Writes the records of several heads, one after another. They have kMaxHeadSize channels at most,
// none of them NaN or larger than max_magnitude(layout.type). If the channels are rotated keys,
// `unrotated_keys` are those keys as they were given; otherwise it is null.
void encode(const Kernels& kernels, const Layout& layout, std::size_t heads, const float* channels,
            const float* unrotated_keys, Record& records);
void decode(const Layout& layout, const Record& record, float* channels);

}  // namespace nextok::kv
