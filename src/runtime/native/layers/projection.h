#pragma once

#include <vector>

#include "runtime/native/matrix.h"

namespace nextok::runtime::native {

// A matrix points into the mapped file, and the small vectors of a layer are copies. One that the
// model lacks is empty.
struct Projection {
  Matrix matrix;
  std::vector<float> bias = {};

  [[nodiscard]] bool is_empty() const { return matrix.rows == 0; }

  // Some of the outputs, as in a file that joins several projections in one tensor.
  [[nodiscard]] Projection slice(std::size_t first, std::size_t count) const {
    Projection part = {matrix.slice(first, count)};
    if (!bias.empty()) {
      part.bias.assign(bias.data() + first, bias.data() + first + count);
    }
    return part;
  }
};

}  // namespace nextok::runtime::native
