#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gguf/format.h"

namespace nextok::gguf {

// Stores whole blocks of finite weights as f32, f16, bf16 or q8_0. The bytes are those that ggml
// writes, and must stay so: snapshots name an imported model by a hash of its file.
std::vector<std::byte> quantize(std::span<const float> weights, TensorType type);

}  // namespace nextok::gguf
