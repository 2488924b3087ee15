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

// No channel may be NaN, or larger than largest(layout.type). If the channels are a rotated key,
// `unrotated_key` is that key as it was given; otherwise it is null.
void encode(const Kernels& kernels, const Layout& layout, const float* channels,
            const float* unrotated_key, Record& record);
void decode(const Layout& layout, const Record& record, float* channels);

}  // namespace nextok::kv
