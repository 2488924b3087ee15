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
  // The rows hold any numbers afterwards. Memory is kept for the next pass.
  void reshape(std::size_t rows, std::size_t width) {
    width_ = width;
    stride_ = whole_parts(width, kBlock) * kBlock;
    values_.resize(std::max(values_.size(), rows * stride_));
    for (std::size_t row = 0; width_ != stride_ && row < rows; ++row) {
      std::fill_n(&values_[row * stride_ + width_], stride_ - width_, 0.0F);
    }
  }

  [[nodiscard]] std::size_t stride() const { return stride_; }
  [[nodiscard]] std::span<float> operator[](std::size_t row) {
    return {values_.data() + row * stride_, width_};
  }

 private:
  std::size_t width_ = 0;
  std::size_t stride_ = 0;
  std::vector<float> values_;
};

}  // namespace nextok::runtime::native
