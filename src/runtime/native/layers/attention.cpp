#include "runtime/native/layers/attention.h"

#include <algorithm>
#include <array>

#include "nextok/kv/host_cache.h"
#include "runtime/native/elementary.h"
#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {
namespace {

class KvState final : public LayerState {
 public:
  explicit KvState(const kv::Format& format) : cache(format) {}

  std::unique_ptr<LayerState> fork() const override { return std::make_unique<KvState>(*this); }
  std::size_t length() const override { return cache.offset(); }
  std::size_t shortest_trim() const override { return cache.shortest_trim(); }
  void trim(std::size_t length) override { cache.trim(length); }
  std::size_t saved_size() const override { return cache.saved_size(); }
  void save(std::ostream& out) const override { cache.save(out); }

  void load(std::istream& in) override {
    cache.load(in);
    if (cache.rows() != 1) {
      throw InputError("the saved state is damaged: a layer holds several sequences");
    }
  }

  std::size_t bytes() const override {
    return (cache.offset() - cache.first_stored()) * kv::bytes_per_token(cache.format());
  }

  void count_in(Paging& paging) const override {
    const kv::Format& format = cache.format();
    const std::size_t page_bytes = kv::kPageTokens * kv::bytes_per_token(format);
    if (format.window == 0) {
      paging.bytes += page_bytes;
    } else {
      const std::size_t most = format.window + format.rollback + kMaxPassTokens;
      paging.recent_bytes += page_bytes;
      paging.recent_pages = std::max(paging.recent_pages, paging.pages_for(most) + 1);
    }
  }

  kv::HostCache cache;
};

template <class View>
View view_heads(Activations& rows, const Segment& segment, std::size_t head_size) {
  const std::span<float> first = rows[segment.first_row];
  return {first.data(),
          {.tokens = segment.rows, .heads = first.size() / head_size, .head_size = head_size},
          {.token = static_cast<std::ptrdiff_t>(rows.stride()),
           .head = static_cast<std::ptrdiff_t>(head_size)}};
}

// One layer's work in one pass.
class AttentionStep {
 public:
  AttentionStep(const Attention& layer, Pass& pass)
      : layer_(layer),
        pass_(pass),
        queries_(pass.scratch(layer.heads * layer.head_size)),
        keys_(pass.scratch(layer.kv_heads * layer.head_size)),
        values_(pass.scratch(layer.kv_heads * layer.head_size)),
        gates_(pass.scratch(layer.is_gated ? layer.heads * layer.head_size : 0)),
        projected_(layer.is_gated ? pass.scratch(layer.query.matrix.rows) : queries_),
        angles_(layer.rope ? &pass.angles(*layer.rope) : nullptr) {}

  void run() {
    const std::array products = {product(layer_.query, projected_), product(layer_.key, keys_),
                                 product(layer_.value, values_)};
    const std::size_t own_products = layer_.value.is_empty() ? 2 : 3;
    pass_.project_input(std::span(products).first(layer_.cache_block ? 1 : own_products));
    pass_.for_each_row([this](std::size_t row) {
      prepare_queries(row);
      if (!layer_.cache_block) {
        prepare_keys_and_values(row);
      }
    });
    if (!layer_.cache_block) {
      append();
      pass_.drop_unneeded_rows({&queries_, &gates_});
    }
    attend();
    pass_.project_output(layer_.output, [this](std::size_t row) {
      if (!layer_.is_gated) {
        return queries_[row].data();
      }
      pass_.kernels().gate(Activation::sigmoid, gates_[row], queries_[row].data());
      return gates_[row].data();
    });
  }

 private:
  void prepare_queries(std::size_t row) {
    const std::size_t size = layer_.head_size;
    add(layer_.query.bias, projected_[row]);
    for (std::size_t head = 0; layer_.is_gated && head < layer_.heads; ++head) {
      std::copy_n(&projected_[row][2 * head * size], size, &queries_[row][head * size]);
      std::copy_n(&projected_[row][(2 * head + 1) * size], size, &gates_[row][head * size]);
    }
    norm_and_rope(row, queries_[row], layer_.query_norm);
    if (layer_.query_growth != 0) {
      const std::size_t periods = pass_.position(row) / layer_.query_growth_period;
      const auto growth = static_cast<float>(logarithm(static_cast<double>(1 + periods)));
      scale(1 + layer_.query_growth * growth, queries_[row]);
    }
  }

  void prepare_keys_and_values(std::size_t row) {
    const std::span<float> values = values_[row];
    add(layer_.key.bias, keys_[row]);
    if (layer_.value.is_empty()) {
      std::ranges::copy(keys_[row], values.begin());
    }
    add(layer_.value.bias, values);
    norm_and_rope(row, keys_[row], layer_.key_norm);
    for (std::size_t head = 0; layer_.normalises_values && head < layer_.kv_heads; ++head) {
      const std::span<float> channels = values.subspan(head * layer_.head_size, layer_.head_size);
      rms_norm(channels, {}, pass_.norm_epsilon(), channels);
    }
  }

  void norm_and_rope(std::size_t row, std::span<float> heads, std::span<const float> norm_weights) {
    for (std::size_t start = 0; start < heads.size(); start += layer_.head_size) {
      const std::span<float> head = heads.subspan(start, layer_.head_size);
      if (!norm_weights.empty()) {
        rms_norm(head, norm_weights, pass_.norm_epsilon(), head);
      }
      if (angles_ != nullptr) {
        layer_.rope->apply((*angles_)[row], head);
      }
    }
  }

  kv::HostCache& cache_of(const Segment& segment) {
    return pass_.state<KvState>(segment, layer_.cache_block).cache;
  }

  void append() {
    for (const Segment& segment : pass_.segments()) {
      cache_of(segment).append(view_heads<kv::View>(keys_, segment, layer_.head_size),
                               view_heads<kv::View>(values_, segment, layer_.head_size));
    }
  }

  // Replaces the queries with their outputs.
  void attend() {
    std::vector<kv::Queries> work;
    work.reserve(pass_.segments().size());
    for (const Segment& segment : pass_.segments()) {
      if (segment.rows != 0) {
        work.push_back({.cache = &cache_of(segment),
                        .queries = view_heads<kv::View>(queries_, segment, layer_.head_size),
                        .output = view_heads<kv::MutableView>(queries_, segment, layer_.head_size),
                        .scale = layer_.scale});
      }
    }
    kv::Attention& attention = pass_.attention;
    attention.plan(work);
    pass_.pool().for_each(attention.items(), [&](std::size_t item) { attention.run(item); });
  }

  const Attention& layer_;
  Pass& pass_;
  Activations& queries_;
  Activations& keys_;
  Activations& values_;
  Activations& gates_;
  Activations& projected_;  // The queries, with any gates between them.
  Activations* angles_;
};

}  // namespace

std::unique_ptr<LayerState> Attention::new_state(const StateOptions& options) const {
  if (cache_block) {
    return nullptr;
  }
  kv::Format format = {.heads = kv_heads,
                       .head_size = head_size,
                       .type = options.cache_type,
                       .context = options.context,
                       .window = window};
  if (kv::is_affine(format.type)) {
    format.group = head_size % 64 == 0 ? 64 : 32;
    format.rotate = options.rotate;
  }
  if (window != 0) {
    format.rollback = options.rollback;
  }
  return std::make_unique<KvState>(format);
}

void Attention::run(Pass& pass) const { AttentionStep(*this, pass).run(); }

}  // namespace nextok::runtime::native
