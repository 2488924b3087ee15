#include "runtime/native/sequence_state.h"

#include <algorithm>

#include "nextok/kv/host_cache.h"

namespace nextok::runtime::native {

LayerStates Stack::new_states(const StateOptions& options) const {
  const auto new_state = [&](const auto& layer) -> std::unique_ptr<LayerState> {
    if constexpr (requires { layer.new_state(options); }) {
      return layer.new_state(options);
    } else {
      return nullptr;
    }
  };
  LayerStates states;
  for (const Block& block : blocks) {
    states.push_back(std::visit(new_state, block.layer));
  }
  return states;
}

LayerStates fork_all(const LayerStates& states) {
  LayerStates forks;
  forks.reserve(states.size());
  for (const auto& state : states) {
    forks.push_back(state ? state->fork() : nullptr);
  }
  return forks;
}

SequenceState::SequenceState(const Model& model, const StateOptions& options)
    : layers_(model.stack.new_states(options)) {
  if (model.draft_head) {
    head_layers_ = model.draft_head->stack.new_states(options);
    hidden_rows_ = std::make_unique<RecentRows>(model.width, 1, options.rollback);
  }
}

SequenceState::SequenceState(const SequenceState& other)
    : length_(other.length_),
      layers_(fork_all(other.layers_)),
      head_layers_(fork_all(other.head_layers_)),
      hidden_rows_(other.hidden_rows_ ? other.hidden_rows_->fork() : nullptr) {}

template <class Visit>
void SequenceState::for_each(const Visit& visit) const {
  const auto visit_any = [&](const std::unique_ptr<LayerState>& state, std::size_t lag) {
    if (state) {
      visit(*state, lag);
    }
  };
  for (const auto& state : layers_) {
    visit_any(state, 0);
  }
  for (const auto& state : head_layers_) {
    visit_any(state, 1);
  }
  visit_any(hidden_rows_, 0);
}

std::size_t SequenceState::shortest_trim() const {
  std::size_t shortest = 0;
  for_each([&](const LayerState& state, std::size_t lag) {
    const std::size_t own = state.shortest_trim();
    shortest = std::max(shortest, own == 0 ? 0 : own + lag);
  });
  return shortest;
}

void SequenceState::trim(std::size_t length) {
  for_each([&](LayerState& state, std::size_t lag) { state.trim(length - std::min(length, lag)); });
  length_ = length;
}

std::size_t SequenceState::saved_size() const {
  std::size_t size = 0;
  for_each([&](const LayerState& state, std::size_t /*lag*/) { size += state.saved_size(); });
  return size;
}

void SequenceState::save(std::ostream& out) const {
  for_each([&](const LayerState& state, std::size_t /*lag*/) { state.save(out); });
}

void SequenceState::load(std::istream& in) {
  std::optional<std::size_t> length;
  for_each([&](LayerState& state, std::size_t lag) {
    state.load(in);
    length = length.value_or(state.length());
    if (state.length() != *length - std::min(*length, lag)) {
      throw InputError("the saved state is damaged: its layers hold different tokens");
    }
  });
  length_ = length.value_or(0);
}

std::size_t SequenceState::bytes() const {
  std::size_t size = 0;
  for_each([&](const LayerState& state, std::size_t /*lag*/) { size += state.bytes(); });
  return size;
}

Paging SequenceState::paging() const {
  Paging paging = {.tokens = kv::kPageTokens};
  for_each([&](const LayerState& state, std::size_t /*lag*/) { state.count_in(paging); });
  return paging;
}

}  // namespace nextok::runtime::native
