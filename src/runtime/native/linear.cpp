#include "runtime/native/linear.h"

#include <algorithm>

namespace nextok::runtime::native {
namespace {

// Up to this many rows of input, a product's time goes mostly on reading the weights.
constexpr std::size_t kFewRows = 16;

// An item's weights stay in the second-level cache while every tile of input passes over them.
constexpr std::size_t kItemBytes = 64 << 10;
// A small matrix gets smaller items, so that the threads finish close together.
constexpr std::size_t kItemsPerThread = 2;

}  // namespace

template <class Block>
void Linear::Form<Block>::reserve(std::size_t rows, const Matrix& weights) {
  const std::size_t tiles =
      whole_parts(rows, weights.format->is_plain() ? kPlainTileRows : kTileRows);
  tile_rows_ = whole_parts(rows, tiles);
  rows_ = rows;
  row_blocks_ = whole_parts(weights.columns, kColumnsOf<Block>);
  blocks_.resize(std::max(blocks_.size(), rows * row_blocks_));
  scales_.resize(rows);
}

template <class Block>
void Linear::Form<Block>::set_row(const Kernels& kernels, std::size_t row, const float* values) {
  if (tile_rows_ != 0) {
    const std::size_t first_row = row - row % tile_rows_;
    Block* first = &blocks_[first_row * row_blocks_ + row - first_row];
    scales_[row] = std::get<Convert<Block>>(kernels.convert)(values, row_blocks_, first,
                                                             tile_at(first_row).rows);
  }
}

template <class Block>
Tile Linear::Form<Block>::tile_at(std::size_t first_row) const {
  return {&blocks_[first_row * row_blocks_], &scales_[first_row],
          std::min(tile_rows_, rows_ - first_row)};
}

// Calls visit() with the form of the input that weights of this format need.
template <class Visit>
auto Linear::visit_form(const Format& format, const Visit& visit) {
  switch (format.encoding) {
    case Encoding::bytes:
      return visit(std::get<Form<WideBlock>>(forms_));
    case Encoding::table:
      return visit(std::get<Form<PairedBlock>>(forms_));
    case Encoding::narrow:
      return format.columns == kBlock ? visit(std::get<Form<NarrowBlock>>(forms_))
                                      : visit(std::get<Form<NarrowSuperBlock>>(forms_));
    default:
      return visit(std::get<Form<FloatBlock>>(forms_));
  }
}

Tile Linear::tile_for(const Matrix& weights, std::size_t first_row) {
  return visit_form(*weights.format, [=](const auto& form) { return form.tile_at(first_row); });
}

void Linear::begin(std::size_t rows, std::span<const Product> products) {
  rows_ = rows;
  tasks_.clear();
  std::apply([](auto&... form) { (form.clear(), ...); }, forms_);
  if (rows == 0) {
    return;
  }
  for (const Product& product : products) {
    const Matrix& weights = *product.weights;
    visit_form(*weights.format, [&](auto& form) { form.reserve(rows, weights); });
    tasks_.push_back({.product = product});
  }
}

void Linear::set_row(std::size_t row, const float* values) {
  std::apply([&](auto&... form) { (form.set_row(kernels_, row, values), ...); }, forms_);
}

// With few input rows, a panel takes weight rows that are far apart, and the next panel takes the
// row after each, so memory is read in several streams. On Zen 3, eight such streams get up to 1.6
// times the bandwidth of one.
Panels Linear::make_panels(const Matrix& weights, std::size_t panel_rows) const {
  const std::size_t count = whole_parts(weights.rows, panel_rows);
  if (rows_ > kFewRows) {
    return {.advance = panel_rows, .count = count};
  }
  // An even distance could put all the streams in one set of the first-level cache.
  const std::size_t distance = std::min(count | 1U, weights.rows);
  return {.first = {.step = distance}, .count = distance};
}

void Linear::run(ThreadPool& pool) {
  pool.for_each(plan(pool.threads()), [this](std::size_t item) { run_item(item); });
}

std::size_t Linear::plan(std::size_t threads) {
  std::size_t items = 0;
  for (Task& task : tasks_) {
    const Matrix& weights = *task.product.weights;
    const std::size_t panel_rows = weights.format->is_plain()
                                       ? plain_panel_rows(kernels_.lanes, tile_for(weights, 0).rows)
                                       : kernels_.lanes;
    task.panels = make_panels(weights, panel_rows);
    task.item_panels = std::min(whole_parts(kItemBytes, weights.row_bytes() * panel_rows),
                                whole_parts(task.panels.count, kItemsPerThread * threads));
    task.items = whole_parts(task.panels.count, task.item_panels);
    items += task.items;
  }
  return items;
}

void Linear::run_item(std::size_t item) {
  const Task* task = tasks_.data();
  for (; item >= task->items; ++task) {
    item -= task->items;
  }
  const auto& [weights, out, stride] = task->product;
  const Multiply multiply =
      kernels_.multiply[static_cast<std::size_t>(weights->format - kFormats.data())];
  const std::size_t first = item * task->item_panels;
  const Panels panels = {task->panels[first], task->panels.advance,
                         std::min(task->item_panels, task->panels.count - first)};
  // A short last tile takes taller panels, which must not reach into another thread's outputs.
  Matrix own = *weights;
  if (rows_ > kFewRows) {
    own.rows = std::min(own.rows, panels[panels.count].first);
  }
  for (std::size_t row = 0; row < rows_;) {
    const Tile tile = tile_for(own, row);
    multiply(own, panels, tile, out + row * stride, stride);
    row += tile.rows;
  }
}

}  // namespace nextok::runtime::native
