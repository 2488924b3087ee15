#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/native/matrix.h"
#include "runtime/native/simd/kernels.h"
#include "runtime/native/thread_pool.h"

namespace nextok::runtime::native {

// A matrix to multiply by. The outputs for input row r start at out[r * stride].
struct Product {
  const Matrix* weights = nullptr;
  float* out = nullptr;
  std::size_t stride = 0;
};

// Multiplies rows of input by matrices of one width: begin(), set_row() for each row, then run().
class Linear {
 public:
  explicit Linear(const Kernels& kernels) : kernels_(kernels) {}

  void begin(std::size_t rows, std::span<const Product> products);

  // The values are padded with zeros to whole blocks. Different rows may be set concurrently.
  void set_row(std::size_t row, const float* values);

  // Each weight is read from memory once.
  void run(ThreadPool& pool);

  // run() in two steps, so that several of these can share one loop: plan() counts the items.
  std::size_t plan(std::size_t threads);
  void run_item(std::size_t item);

 private:
  // The input, quantised for one kind of weight. Its rows are grouped in tiles, which are of equal
  // size except for the last.
  template <class Block>
  class Form {
   public:
    void clear() { tile_rows_ = 0; }
    void reserve(std::size_t rows, const Matrix& weights);
    void set_row(const Kernels& kernels, std::size_t row, const float* values);
    [[nodiscard]] Tile tile_at(std::size_t first_row) const;

   private:
    std::size_t rows_ = 0;
    std::size_t tile_rows_ = 0;  // 0 if no product reads this form.
    std::size_t row_blocks_ = 0;
    std::vector<Block> blocks_;
    std::vector<float> scales_;
  };

  // A product, split into items of work for the threads.
  struct Task {
    Product product;
    Panels panels;
    std::size_t item_panels = 0;
    std::size_t items = 0;
  };

  template <class Visit>
  auto visit_form(const Format& format, const Visit& visit);
  Tile tile_for(const Matrix& weights, std::size_t first_row);
  [[nodiscard]] Panels make_panels(const Matrix& weights, std::size_t panel_rows) const;

  const Kernels& kernels_;
  std::vector<Task> tasks_;
  std::size_t rows_ = 0;
  EachForm<Form> forms_;
};

}  // namespace nextok::runtime::native
