#include "gguf/quantize.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/narrow.h"
#include "nextok/error.h"

namespace nextok::gguf {
namespace {

struct Q8Block {
  Float16 scale;
  std::array<std::int8_t, 32> codes;
};

Q8Block to_q8_0(const float* weights) {
  Q8Block block = {};
  float largest = 0;
  for (std::size_t at = 0; at < block.codes.size(); ++at) {
    largest = std::max(largest, std::abs(weights[at]));
  }
  const float scale = largest / 127;
  block.scale = base::to_f16(scale);
  // The inverse of a tiny scale is infinite. As an f16 that scale is 0, and the codes stay 0 too.
  const float inverse = scale == 0 || std::isinf(1 / scale) ? 0 : 1 / scale;
  for (std::size_t at = 0; at < block.codes.size(); ++at) {
    // Rounds halves away from zero, exactly, without the call that std::round() is.
    const double scaled = weights[at] * inverse;
    block.codes[at] = static_cast<std::int8_t>(scaled + std::copysign(0.5, scaled));
  }
  return block;
}

template <class Convert>
std::vector<std::byte> convert_blocks(std::span<const float> weights, const Blocks& blocks,
                                      const Convert& convert) {
  std::vector<std::byte> stored(blocks.bytes_for(weights.size()));
  for (std::size_t index = 0; index < weights.size() / blocks.weights; ++index) {
    const auto block = convert(&weights[index * blocks.weights]);
    std::memcpy(&stored[index * sizeof block], &block, sizeof block);
  }
  return stored;
}

}  // namespace

std::vector<std::byte> quantize(std::span<const float> weights, TensorType type) {
  const Blocks& blocks = blocks_of(type);
  switch (type) {
    case TensorType::f32:
      return convert_blocks(weights, blocks, [](const float* at) { return *at; });
    case TensorType::f16:
      return convert_blocks(weights, blocks, [](const float* at) { return base::to_f16(*at); });
    case TensorType::bf16:
      return convert_blocks(weights, blocks, [](const float* at) { return base::to_bf16(*at); });
    case TensorType::q8_0:
      return convert_blocks(weights, blocks, to_q8_0);
  }
  throw Error(fmt::format("cannot quantise weights to {}", blocks.name));
}

}  // namespace nextok::gguf
