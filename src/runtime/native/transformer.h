#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <vector>

#include "nextok/kv/attention.h"
#include "nextok/kv/host_cache.h"
#include "nextok/token.h"
#include "runtime/native/activations.h"
#include "runtime/native/architecture.h"
#include "runtime/native/linear.h"
#include "runtime/native/row_steps.h"
#include "runtime/native/thread_pool.h"
#include "runtime/native/weights.h"

namespace nextok::runtime::native {

// One sequence's tokens in a pass.
struct Segment {
  std::span<kv::HostCache> caches;  // One for each layer.
  std::span<const Token> tokens;
  std::size_t logit_rows = 0;
};

// The forward pass, and the memory that it works in. Only attention mixes rows, and then only those
// of one sequence, so a token's logits do not depend on what else is in its pass.
class Transformer {
 public:
  // The weights must outlive this.
  Transformer(const Architecture& shape, const Weights& weights, std::size_t threads,
              const std::atomic<bool>* cancel, const Kernels& kernels);

  [[nodiscard]] std::size_t threads() const { return pool_.threads(); }

  // Appends the tokens to their caches, and writes the wanted rows of logits one after another.
  // If it throws, some layers have the tokens and some do not.
  void run(std::span<const Segment> segments, std::span<float> logits);

 private:
  void embed(std::span<const Segment> segments);
  void project_qkv(const Layer& layer, const Projection* pending);
  void norm_and_rope(std::span<float> heads, std::span<const float> bias,
                     std::span<const float> norm_weights, std::span<const float> angles) const;
  void append_kv(std::span<const Segment> segments, std::size_t layer);
  void keep_logit_rows(std::span<const Segment> segments);
  void attend(std::span<const Segment> segments, std::size_t layer);
  void feed_forward(const Layer& layer);

  // Adds the output of the projection `from`, if any, to a row of the residual stream. Returns the
  // row's RMS norm, which is the next projection's input.
  const float* add_and_norm(std::size_t row, const Projection* from,
                            std::span<const float> norm_weights);

  // Multiplies by the row that input(row) gives, for every row.
  template <class Input>
  void project(std::initializer_list<Product> products, const Input& input);
  template <class Body>
  void for_each_row(const Body& body);

  Architecture shape_;
  const Weights& weights_;
  const Kernels& kernels_;
  Rope rope_;
  Linear linear_;
  kv::Attention attention_;
  std::vector<kv::Queries> attention_work_;

  std::size_t rows_ = 0;
  std::vector<std::size_t> segment_rows_;
  Activations rope_angles_;
  Activations residual_;
  Activations update_;   // What a product adds to the residual; then the next product's input.
  Activations queries_;  // Attention replaces them with its output.
  Activations keys_;
  Activations values_;
  Activations gate_;
  Activations up_;
  ThreadPool pool_;
};

}  // namespace nextok::runtime::native
