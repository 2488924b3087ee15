#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <vector>

#include "nextok/kv/format.h"
#include "runtime/paging.h"

namespace nextok::runtime::native {

// The most tokens in one pass. By this many, reading the weights is a few percent of the work, and
// more would only take more memory.
inline constexpr std::size_t kMaxPassTokens = 256;

struct StateOptions {
  kv::Type cache_type = kv::Type::f16;
  bool rotate = true;  // For an affine type.
  std::size_t context = SIZE_MAX;
  // How many tokens trim() can take back in a layer that does not keep them all.
  std::size_t rollback = kv::Format().rollback;
};

// What one layer remembers of one sequence.
class LayerState {
 public:
  LayerState& operator=(const LayerState&) = delete;
  LayerState& operator=(LayerState&&) = delete;
  virtual ~LayerState() = default;

  // An independent copy, which shares memory until one side writes. It also serves as a checkpoint.
  [[nodiscard]] virtual std::unique_ptr<LayerState> fork() const = 0;

  [[nodiscard]] virtual std::size_t length() const = 0;
  // trim() takes 0, or a length from this one up to length().
  [[nodiscard]] virtual std::size_t shortest_trim() const = 0;
  virtual void trim(std::size_t length) = 0;

  [[nodiscard]] virtual std::size_t saved_size() const = 0;
  virtual void save(std::ostream& out) const = 0;
  // Fills an empty state. Throws InputError for damaged data.
  virtual void load(std::istream& in) = 0;

  // The size of what its tokens have stored.
  [[nodiscard]] virtual std::size_t bytes() const = 0;
  // Adds this layer's part of a sequence's memory.
  virtual void count_in(Paging& paging) const = 0;

 protected:
  LayerState() = default;
  LayerState(const LayerState&) = default;
  LayerState(LayerState&&) = default;
};

// One for each block of a stack, and null where the block remembers nothing.
using LayerStates = std::vector<std::unique_ptr<LayerState>>;

}  // namespace nextok::runtime::native
