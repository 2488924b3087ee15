#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <deque>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "nextok/kv/attention.h"
#include "nextok/token.h"
#include "runtime/native/activations.h"
#include "runtime/native/layers/projection.h"
#include "runtime/native/layers/rope.h"
#include "runtime/native/layers/state.h"
#include "runtime/native/linear.h"
#include "runtime/native/thread_pool.h"

namespace nextok::runtime::native {

// How a layer is joined to the residual stream:
//
//   stream = (stream + output_norm(layer(input_norm(stream))) * output_scale) * stream_scale
//
// A norm with no weights is left out.
struct Residual {
  std::vector<float> input_norm = {};
  std::vector<float> output_norm = {};
  float output_scale = 1;
  float stream_scale = 1;
};

// One sequence's rows in a pass.
struct Segment {
  LayerStates* states = nullptr;
  std::size_t position = 0;  // Of its first row.
  std::size_t rows = 0;
  std::size_t logit_rows = 0;  // How many of the last rows need their logits.
  std::size_t first_row = 0;   // Set by the pass.
};

inline Product product(const Projection& projection, Activations& out, std::size_t column = 0) {
  return {&projection.matrix, out[0].data() + column, out.stride()};
}

// The rows of one forward pass, and the memory and threads that its layers work with. A layer reads
// its input through project_input(), and ends with project_output().
class Pass {
 public:
  Pass(std::size_t width, float norm_epsilon, std::size_t threads, const std::atomic<bool>* cancel,
       const Kernels& kernels);

  // For the transformer.

  // Starts over with these rows and their tokens. The caller then fills stream().
  void begin(std::span<const Segment> segments, std::span<const Token> tokens);
  // Makes the block at `index` the current one. If `ends_history`, no later block stores anything.
  void enter(std::size_t index, const Residual& residual, bool ends_history);
  // Copies the stream to embedded(), for layers that look back at it.
  void keep_embedded();
  [[nodiscard]] std::size_t threads() const { return pool_.threads(); }
  [[nodiscard]] Activations& stream() { return stream_; }

  // For layers.

  [[nodiscard]] std::size_t rows() const { return tokens_.size(); }
  [[nodiscard]] std::span<const Segment> segments() const { return segments_; }
  [[nodiscard]] const Segment& segment_of(std::size_t row) const {
    return *std::prev(std::ranges::upper_bound(segments_, row, {}, &Segment::first_row));
  }
  [[nodiscard]] Token token(std::size_t row) const { return tokens_[row]; }
  [[nodiscard]] std::size_t position(std::size_t row) const { return positions_[row]; }
  [[nodiscard]] float norm_epsilon() const { return norm_epsilon_; }
  [[nodiscard]] const Kernels& kernels() const { return kernels_; }
  [[nodiscard]] ThreadPool& pool() { return pool_; }
  [[nodiscard]] Activations& embedded() { return embedded_; }

  // The current block's state for a segment, or another block's.
  template <class State>
  [[nodiscard]] State& state(const Segment& segment, std::optional<std::size_t> block = {}) const {
    return static_cast<State&>(*(*segment.states)[block.value_or(block_)]);
  }

  // Rows to work in, which last until the next block.
  Activations& scratch(std::size_t width) { return scratch(width, rows()); }
  Activations& scratch(std::size_t width, std::size_t rows);

  // The cosines and sines of every row. Layers with the same rule share them.
  Activations& angles(const Rope& rope);

  // Multiplies the layer's input, which input() then holds. A layer calls it once.
  void project_input(std::span<const Product> products);
  void project_input(std::initializer_list<Product> products) {
    project_input(std::span(products));
  }
  [[nodiscard]] Activations& input() { return input_; }

  // Multiplies the padded row that source(row) gives, for every row.
  template <class Source>
  void project(std::span<const Product> products, const Source& source) {
    linear_.begin(rows(), products);
    for_each_row([&](std::size_t row) { linear_.set_row(row, source(row)); });
    linear_.run(pool_);
  }
  template <class Source>
  void project(std::initializer_list<Product> products, const Source& source) {
    project(std::span(products), source);
  }

  // The same, into output(), which is what the layer adds to the stream.
  template <class Source>
  void project_output(const Projection& projection, const Source& source) {
    project({product(projection, output_)}, source);
    output_bias_ = projection.bias;
  }
  [[nodiscard]] Activations& output() { return output_; }

  // A layer calls this once it has stored its tokens. If it is the last layer to store any, a row
  // now matters only if its logits do, so the others are dropped, from `carried` too.
  void drop_unneeded_rows(std::initializer_list<Activations*> carried = {});

  template <class Body>
  void for_each_row(const Body& body) {
    for_each(rows(), body);
  }
  template <class Body>
  void for_each(std::size_t rows, const Body& body) {
    constexpr std::size_t kRowsPerItem = 2;  // One row is too little work for another thread.
    pool_.for_each(whole_parts(rows, kRowsPerItem), [&](std::size_t item) {
      const std::size_t first = item * kRowsPerItem;
      for (std::size_t row = first; row < std::min(first + kRowsPerItem, rows); ++row) {
        body(row);
      }
    });
  }

  // Working memory that two kinds of layer keep from pass to pass.
  kv::Attention attention;
  std::deque<Linear> expert_linears;

 private:
  struct Angles {
    const Rope* rope = nullptr;  // Null if the rows are out of date.
    Activations rows;
  };

  const float* make_input(std::size_t row);

  std::size_t width_;
  float norm_epsilon_;
  const Kernels& kernels_;
  Linear linear_;

  std::vector<Segment> segments_;
  std::vector<Token> tokens_;
  std::vector<std::size_t> positions_;

  std::size_t block_ = 0;
  bool ends_history_ = false;
  const Residual* residual_ = nullptr;
  // The block before, whose output is added to the stream in the same loop that makes the input.
  const Residual* previous_ = nullptr;
  std::span<const float> output_bias_;

  Activations stream_;
  Activations input_;
  Activations output_;
  Activations embedded_;
  bool has_embedded_ = false;
  std::deque<Angles> angles_;
  std::deque<Activations> scratch_;
  std::size_t scratch_taken_ = 0;
  ThreadPool pool_;
};

}  // namespace nextok::runtime::native
