#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "nextok/kv/host_cache.h"
#include "nextok/kv/view.h"

namespace nextok::kv {

// Causal attention for the last tokens of a row, whose keys and values are already appended. Query
// head h reads the cache's head h / (query heads / cache heads). If the cache's format has a
// window, each query sees only that many tokens.
struct Queries {
  const Cache* cache = nullptr;  // A HostCache, or what fork, batch or split made of one.
  View queries;
  MutableView output;  // The shape of `queries`. It may be the very same array.
  std::size_t row = 0;
  std::optional<float> scale = {};  // Multiplies the scores; 1 / sqrt(head_size) by default.
};

// Attention for any number of sequences, as independent items of work for the caller's threads:
//
//   attention.plan(work);
//   pool.for_each(attention.items(), [&](std::size_t item) { attention.run(item); });
//
// A query's output depends on the query, the scale and the stored tokens up to its position, and on
// nothing else. It has the same bits on every CPU.
class Attention {
 public:
  Attention();
  Attention(const Attention&) = delete;
  Attention(Attention&& other) noexcept;
  Attention& operator=(const Attention&) = delete;
  Attention& operator=(Attention&& other) noexcept;
  ~Attention();

  // Replaces the plan, reusing its memory. The caches must not change, and the arrays must live,
  // until every item has run. Throws InputError, leaving no items, for a shape that does not fit,
  // or a cache of another class.
  void plan(std::span<const Queries> work);

  [[nodiscard]] std::size_t items() const;

  // Call it once for each item, in any order and from any threads. When all calls have returned,
  // the outputs are complete. It allocates nothing, and needs about 128 KB of stack.
  void run(std::size_t item) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Plans and runs on the calling thread.
void attend(const Queries& work);

}  // namespace nextok::kv
