#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/native/input_blocks.h"
#include "runtime/native/matrix.h"

namespace nextok::runtime::native {

// A row of floats for each token of a pass. Rows are padded with zeros to whole blocks, so kernels
// have no odd ends, and every row is computed by the same instructions.
class Activations {
 public:
  explicit Activations(std::size_t width)
      : width_(width), stride_(whole_parts(width, kBlock) * kBlock) {}

  void reserve(std::size_t rows) { values_.resize(std::max(values_.size(), rows * stride_)); }

  [[nodiscard]] std::size_t stride() const { return stride_; }
  [[nodiscard]] std::span<float> operator[](std::size_t row) {
    return {values_.data() + row * stride_, width_};
  }

 private:
  std::size_t width_;
  std::size_t stride_;
  std::vector<float> values_;
};

}  // namespace nextok::runtime::native
