#include "runtime/native/linear.h"

#include <algorithm>

namespace nextok::runtime::native {
namespace {

// An item's weights stay in the second-level cache while every tile of input passes over them. With
// few inputs, smaller items let the threads finish closer together.
constexpr std::size_t kItemBytes = 64 << 10;
constexpr std::size_t kSmallItemBytes = 16 << 10;

template <class Element>
void grow(std::vector<Element>& vector, std::size_t size) {
  vector.resize(std::max(vector.size(), size));
}

}  // namespace

void Linear::begin(std::size_t rows, std::initializer_list<Product> products) {
  rows_ = rows;
  needs_codes_ = needs_floats_ = false;
  plans_.clear();
  const std::size_t item_bytes = rows > 2 * kTileRows ? kItemBytes : kSmallItemBytes;
  for (const Product& product : products) {
    const Matrix& weights = *product.weights;
    blocks_ = whole_parts(weights.columns, kBlock);
    (weights.encoding == Encoding::q8_0 ? needs_codes_ : needs_floats_) = true;
    const std::size_t length = whole_parts(item_bytes, weights.row_bytes * kRuns * kGroup) * kGroup;
    plans_.push_back({product, length, whole_parts(weights.rows, kRuns * length)});
  }
  grow(codes_, needs_codes_ ? rows * blocks_ : 0);
  grow(scales_, rows);
  grow(floats_, needs_floats_ ? rows * blocks_ : 0);
}

std::size_t Linear::tile_rows(std::size_t first_row) const {
  return std::min(kTileRows, rows_ - first_row);
}

void Linear::set_row(std::size_t row, const float* values) {
  const std::size_t first_row = row - row % kTileRows;
  const std::size_t start = first_row * blocks_ + row % kTileRows;
  const std::size_t stride = tile_rows(first_row);
  if (needs_codes_) {
    scales_[row] = kernels_.quantize(values, blocks_, &codes_[start], stride);
  }
  for (std::size_t block = 0; needs_floats_ && block < blocks_; ++block) {
    std::copy_n(values + block * kBlock, kBlock, floats_[start + block * stride].values.begin());
  }
}

void Linear::run(ThreadPool& pool) const {
  std::size_t items = 0;
  for (const Plan& plan : plans_) {
    items += plan.items;
  }
  pool.for_each(rows_ == 0 ? 0 : items, [this](std::size_t item) { run_item(item); });
}

// Runs that are read side by side come from distant parts of the matrix, and the next item goes on
// where each ends. On Zen 3, four such streams get 1.7 times the bandwidth of one.
Runs Linear::Plan::runs_of(std::size_t item, std::size_t streams) const {
  const std::size_t in_each = kRuns / streams;
  Runs runs{.length = run_length};
  for (std::size_t run = 0; run < kRuns; ++run) {
    runs.starts[run] = ((run % streams * items + item) * in_each + run / streams) * run_length;
  }
  return runs;
}

void Linear::run_item(std::size_t item) const {
  const Plan* plan = plans_.data();
  for (; item >= plan->items; ++plan) {
    item -= plan->items;
  }
  const auto& [weights, out, stride] = plan->product;
  const Runs runs = plan->runs_of(item, runs_together(rows_));
  for (std::size_t row = 0; row < rows_; row += kTileRows) {
    const Tile tile{.codes = needs_codes_ ? &codes_[row * blocks_] : nullptr,
                    .scales = &scales_[row],
                    .floats = needs_floats_ ? &floats_[row * blocks_] : nullptr,
                    .rows = tile_rows(row)};
    kernels_.multiply(*weights, runs, tile, out + row * stride, stride);
  }
}

}  // namespace nextok::runtime::native
