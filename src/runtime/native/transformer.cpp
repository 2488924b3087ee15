#include "runtime/native/transformer.h"

#include <algorithm>
#include <utility>

#include "runtime/native/reference.h"

namespace nextok::runtime::native {
namespace {

Product product(const Projection& projection, Activations& out) {
  return {&projection.matrix, out[0].data(), out.stride()};
}

template <class View>
View view_heads(Activations& rows, std::size_t first, std::size_t count, std::size_t head_size) {
  return {rows[first].data(),
          {.tokens = count, .heads = rows[first].size() / head_size, .head_size = head_size},
          {.token = static_cast<std::ptrdiff_t>(rows.stride()),
           .head = static_cast<std::ptrdiff_t>(head_size)}};
}

}  // namespace

Transformer::Transformer(const Architecture& shape, const Weights& weights, std::size_t threads,
                         const std::atomic<bool>* cancel, const Kernels& kernels)
    : shape_(shape),
      weights_(weights),
      kernels_(kernels),
      rope_(shape, weights.rope_divisors),
      linear_(kernels_),
      rope_angles_(shape.head_size),
      residual_(shape.width),
      update_(shape.width),
      queries_(shape.query_width()),
      keys_(shape.kv_width()),
      values_(shape.kv_width()),
      gate_(shape.feed_forward),
      up_(shape.feed_forward),
      pool_(threads, cancel) {}

template <class Body>
void Transformer::for_each_row(const Body& body) {
  constexpr std::size_t kRowsPerItem = 2;  // One row is too little work for another thread.
  pool_.for_each(whole_parts(rows_, kRowsPerItem), [&](std::size_t item) {
    const std::size_t first = item * kRowsPerItem;
    for (std::size_t row = first; row < std::min(first + kRowsPerItem, rows_); ++row) {
      body(row);
    }
  });
}

template <class Input>
void Transformer::project(std::initializer_list<Product> products, const Input& input) {
  linear_.begin(rows_, products);
  for_each_row([&](std::size_t row) { linear_.set_row(row, input(row)); });
  linear_.run(pool_);
}

void Transformer::run(std::span<const Segment> segments, std::span<float> logits) {
  embed(segments);
  const Projection* pending = nullptr;
  for (std::size_t index = 0; index < shape_.layers; ++index) {
    const Layer& layer = weights_.layers[index];
    project_qkv(layer, pending);
    append_kv(segments, index);
    if (index + 1 == shape_.layers) {
      keep_logit_rows(segments);
    }
    attend(segments, index);
    project({product(layer.attention_output, update_)},
            [&](std::size_t row) { return queries_[row].data(); });
    feed_forward(layer);
    pending = &layer.down;
  }
  project({{&weights_.output.matrix, logits.data(), shape_.vocabulary}},
          [&](std::size_t row) { return add_and_norm(row, pending, weights_.output_norm); });
}

void Transformer::embed(std::span<const Segment> segments) {
  rows_ = 0;
  segment_rows_.clear();
  for (const Segment& segment : segments) {
    rows_ += segment_rows_.emplace_back(segment.tokens.size());
  }
  for (Activations* rows :
       {&rope_angles_, &residual_, &update_, &queries_, &keys_, &values_, &gate_, &up_}) {
    rows->reserve(rows_);
  }
  std::size_t row = 0;
  for (const Segment& segment : segments) {
    std::size_t position = segment.caches.front().offset();
    for (const Token token : segment.tokens) {
      reference::dequantize(weights_.embedding, static_cast<std::size_t>(token), residual_[row]);
      rope_.fill_angles(position++, rope_angles_[row++]);
    }
  }
}

const float* Transformer::add_and_norm(std::size_t row, const Projection* from,
                                       std::span<const float> norm_weights) {
  if (from != nullptr) {
    add(from->bias, update_[row]);
    add(update_[row], residual_[row]);
  }
  rms_norm(residual_[row], norm_weights, shape_.norm_epsilon, update_[row]);
  return update_[row].data();
}

void Transformer::project_qkv(const Layer& layer, const Projection* pending) {
  project(
      {product(layer.query, queries_), product(layer.key, keys_), product(layer.value, values_)},
      [&](std::size_t row) { return add_and_norm(row, pending, layer.attention_norm); });
  for_each_row([&](std::size_t row) {
    norm_and_rope(queries_[row], layer.query.bias, layer.query_norm, rope_angles_[row]);
    norm_and_rope(keys_[row], layer.key.bias, layer.key_norm, rope_angles_[row]);
    add(layer.value.bias, values_[row]);
  });
}

void Transformer::norm_and_rope(std::span<float> heads, std::span<const float> bias,
                                std::span<const float> norm_weights,
                                std::span<const float> angles) const {
  add(bias, heads);
  for (std::size_t start = 0; start < heads.size(); start += shape_.head_size) {
    const std::span<float> head = heads.subspan(start, shape_.head_size);
    if (!norm_weights.empty()) {
      rms_norm(head, norm_weights, shape_.norm_epsilon, head);
    }
    rope_.apply(angles, head);
  }
}

void Transformer::append_kv(std::span<const Segment> segments, std::size_t layer) {
  std::size_t first = 0;
  for (const Segment& segment : segments) {
    const std::size_t count = segment.tokens.size();
    segment.caches[layer].append(view_heads<kv::View>(keys_, first, count, shape_.head_size),
                                 view_heads<kv::View>(values_, first, count, shape_.head_size));
    first += count;
  }
}

// Once the last layer has its keys and values, a row matters only if its logits do.
void Transformer::keep_logit_rows(std::span<const Segment> segments) {
  std::size_t end = 0;
  rows_ = 0;
  for (std::size_t index = 0; index < segments.size(); ++index) {
    end += std::exchange(segment_rows_[index], segments[index].logit_rows);
    for (std::size_t row = end - segment_rows_[index]; row < end; ++row, ++rows_) {
      if (row != rows_) {
        std::ranges::copy(residual_[row], residual_[rows_].begin());
        std::ranges::copy(queries_[row], queries_[rows_].begin());
      }
    }
  }
}

void Transformer::attend(std::span<const Segment> segments, std::size_t layer) {
  attention_work_.clear();
  std::size_t first = 0;
  for (std::size_t index = 0; index < segments.size(); ++index) {
    if (const std::size_t count = segment_rows_[index]; count != 0) {
      attention_work_.push_back(
          {.cache = &segments[index].caches[layer],
           .queries = view_heads<kv::View>(queries_, first, count, shape_.head_size),
           .output = view_heads<kv::MutableView>(queries_, first, count, shape_.head_size)});
      first += count;
    }
  }
  attention_.plan(attention_work_);
  pool_.for_each(attention_.items(), [&](std::size_t item) { attention_.run(item); });
}

void Transformer::feed_forward(const Layer& layer) {
  project({product(layer.gate, gate_), product(layer.up, up_)}, [&](std::size_t row) {
    return add_and_norm(row, &layer.attention_output, layer.feed_forward_norm);
  });
  project({product(layer.down, update_)}, [&](std::size_t row) {
    add(layer.gate.bias, gate_[row]);
    add(layer.up.bias, up_[row]);
    kernels_.swiglu(gate_[row].data(), up_[row].data(), gate_.stride() / kBlock);
    return gate_[row].data();
  });
}

}  // namespace nextok::runtime::native
