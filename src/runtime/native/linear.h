#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "runtime/native/matrix.h"
#include "runtime/native/simd/kernels.h"
#include "runtime/native/thread_pool.h"

namespace nextok::runtime::native {

// Where one matrix's outputs go: input row r's start at out[r * stride].
struct Product {
  const Matrix* weights = nullptr;
  float* out = nullptr;
  std::size_t stride = 0;
};

// Multiplies rows of input by matrices of one width: begin(), set_row() for each row, then run().
class Linear {
 public:
  explicit Linear(const Kernels& kernels) : kernels_(kernels) {}

  void begin(std::size_t rows, std::initializer_list<Product> products);

  // The values are padded with zeros to whole blocks. Different rows may be set concurrently.
  void set_row(std::size_t row, const float* values);

  // Each weight is read from memory once.
  void run(ThreadPool& pool) const;

 private:
  struct Plan {
    Product product;
    std::size_t run_length = 0;
    std::size_t items = 0;

    [[nodiscard]] Runs runs_of(std::size_t item, std::size_t streams) const;
  };

  [[nodiscard]] std::size_t tile_rows(std::size_t first_row) const;
  void run_item(std::size_t item) const;

  const Kernels& kernels_;
  std::vector<Plan> plans_;
  std::size_t rows_ = 0;
  std::size_t blocks_ = 0;
  bool needs_codes_ = false;
  bool needs_floats_ = false;
  std::vector<CodeBlock> codes_;
  std::vector<float> scales_;
  std::vector<FloatBlock> floats_;
};

}  // namespace nextok::runtime::native
