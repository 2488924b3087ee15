#pragma once

// Between one head's channels and their record: numbers or codes, then scales, then biases.

#include <array>
#include <cstddef>

#include "kv/layout.h"
#include "kv/simd/kernels.h"

namespace nextok::kv {

struct alignas(float) Record : std::array<std::byte, kMaxHeadSize * sizeof(float)> {};

// The largest magnitude that a type can store.
float largest(Type type);

// Writes the records of several heads, one after another. They have kMaxHeadSize channels at most,
// none of them NaN or larger than largest(layout.type). If the channels are rotated keys,
// `unrotated_keys` are those keys as they were given; otherwise it is null.
void encode(const Kernels& kernels, const Layout& layout, std::size_t heads, const float* channels,
            const float* unrotated_keys, Record& records);
void decode(const Layout& layout, const Record& record, float* channels);

}  // namespace nextok::kv
