#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>

#include "runtime/native/model.h"

namespace nextok::runtime::native {

// What all the layers of a model remember of one sequence. A copy is a fork.
class SequenceState {
 public:
  SequenceState(const Model& model, const StateOptions& options);
  SequenceState(const SequenceState& other);
  SequenceState(SequenceState&&) = default;
  SequenceState& operator=(const SequenceState& other) { return *this = SequenceState(other); }
  SequenceState& operator=(SequenceState&&) = default;
  ~SequenceState() = default;

  // These are LayerState's, over all layers.
  [[nodiscard]] std::size_t length() const { return length_; }
  [[nodiscard]] std::size_t shortest_trim() const;
  void trim(std::size_t length);
  [[nodiscard]] std::size_t saved_size() const;
  void save(std::ostream& out) const;
  void load(std::istream& in);
  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] Paging paging() const;

 private:
  friend class Transformer;

  // Calls visit(state, lag) for every state. It holds `lag` tokens fewer than the sequence.
  template <class Visit>
  void for_each(const Visit& visit) const;

  [[nodiscard]] RecentRows& hidden_rows() const { return static_cast<RecentRows&>(*hidden_rows_); }

  std::size_t length_ = 0;
  LayerStates layers_;
  // For a draft head. Its token at a position is the sequence's next, so it lags by one.
  LayerStates head_layers_;
  std::unique_ptr<LayerState> hidden_rows_;
};

// Forks each state.
LayerStates fork_all(const LayerStates& states);

}  // namespace nextok::runtime::native
