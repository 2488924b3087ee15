#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/native/layers/recent_rows.h"

namespace nextok::runtime::native {

// A causal convolution over the last few tokens, with its own weights for each channel.
struct Convolution {
  static constexpr std::size_t kMaxTaps = 16;

  std::size_t taps = 0;
  std::size_t channels = 0;
  std::vector<float> weights = {};  // [tap][channel], the oldest token's first.

  // The output for the token at `position`, whose inputs are in `past` or the segment's rows.
  void apply(const Kernels& kernels, std::size_t position, const RecentRows& past,
             const Segment& segment, Activations& fresh, float* out) const {
    const std::size_t count = std::min(taps, position + 1);
    std::array<const float*, kMaxTaps> inputs = {};
    for (std::size_t tap = 0; tap < count; ++tap) {
      inputs[tap] = past.row(position + 1 - count + tap, segment, fresh);
    }
    kernels.convolve(std::span(inputs).first(count), &weights[(taps - count) * channels],
                     {out, channels});
  }
};

}  // namespace nextok::runtime::native
