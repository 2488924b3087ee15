#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/native/formats/format.h"
#include "runtime/native/formats/iq4_nl.h"
#include "runtime/native/formats/iq4_xs.h"
#include "runtime/native/formats/q2_k.h"
#include "runtime/native/formats/q3_k.h"
#include "runtime/native/formats/q4_0.h"
#include "runtime/native/formats/q4_1.h"
#include "runtime/native/formats/q4_k.h"
#include "runtime/native/formats/q5_0.h"
#include "runtime/native/formats/q5_1.h"
#include "runtime/native/formats/q5_k.h"
#include "runtime/native/formats/q6_k.h"
#include "runtime/native/formats/q8_0.h"

namespace nextok::runtime::native {

// Every format that the native runtime multiplies. Each gets its kernels from this list.
inline constexpr std::array kFormats = {
    Format{.name = "f32", .ggml_type = 0, .encoding = Encoding::f32, .bytes = 4},
    Format{.name = "f16", .ggml_type = 1, .encoding = Encoding::f16, .bytes = 2},
    Format{.name = "bf16", .ggml_type = 30, .encoding = Encoding::bf16, .bytes = 2},
    q4_0::kFormat,
    q4_1::kFormat,
    q5_0::kFormat,
    q5_1::kFormat,
    q8_0::kFormat,
    q2_k::kFormat,
    q3_k::kFormat,
    q4_k::kFormat,
    q5_k::kFormat,
    q6_k::kFormat,
    iq4_nl::kFormat,
    iq4_xs::kFormat,
};

// Null for a type that is not in the list.
inline const Format* find_format(std::uint32_t ggml_type) {
  const auto* found = std::ranges::find(kFormats, ggml_type, &Format::ggml_type);
  return found == kFormats.end() ? nullptr : found;
}

}  // namespace nextok::runtime::native
