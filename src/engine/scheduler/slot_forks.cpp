// The part of SlotPool that leaves forks behind, for a model that can trim only its last tokens.

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>
#include <vector>

#include "engine/scheduler/slot_pool.h"

namespace nextok::engine {
namespace {

// A model that forgets can trim 64 tokens at least. This far into a reply, that still reaches well
// into the prompt.
constexpr std::size_t kNearPromptEnd = 32;
// Deleting more than a model can trim evaluates at most this many tokens again, until it has passed
// kTypedLandmarks of them.
constexpr std::size_t kTypedSpacing = 256;
constexpr std::size_t kTypedLandmarks = 2;
// Each slot of a model that forgets has megabytes of its own, so a long chat must not keep them
// all.
constexpr std::size_t kOldTurns = 4;

bool is_typed_landmark(const Slot& slot, std::size_t length) {
  return slot.is_being_typed && length != 0 && length + kEditedTail <= slot.prompt_size &&
         length + kEditedTail + kTypedLandmarks * kTypedSpacing > slot.prompt_size;
}

bool starts_with(const Slot& slot, const Slot& other, std::size_t length) {
  return other.has_scope_of(slot) && common_prefix_length(slot.tokens, other.tokens) >= length;
}

}  // namespace

std::size_t SlotPool::next_fork(const Slot& slot) const {
  const std::size_t size = slot.tokens.size();
  std::size_t next = slot.branch_point > size ? slot.branch_point : SIZE_MAX;
  for (std::size_t at = size - size % kTypedSpacing + kTypedSpacing;
       forgets_ && slot.is_being_typed && at < slot.prompt_size; at += kTypedSpacing) {
    next = is_typed_landmark(slot, at) ? std::min(next, at) : next;
  }
  return next;
}

void SlotPool::expect_branch(Slot& slot, std::size_t length) const {
  const bool has_nearer = slot.branch_point > slot.tokens.size() && slot.branch_point < length;
  if (forgets_ && !has_nearer && length + kNearPromptEnd < slot.prompt_size) {
    slot.branch_point = length;
  }
}

void SlotPool::leave_fork_behind(const Slot& slot, std::size_t count) {
  const std::size_t size = slot.tokens.size();
  const std::size_t far = slot.prompt_size + kNearPromptEnd;
  if (!forgets_ || size == 0) {
    return;
  }
  if (size == slot.branch_point) {
    idle_fork(slot, size).landmark = Landmark::branch_point;
  } else if (slot.prompt_size <= size && size <= far && far < size + count) {
    idle_fork(slot, slot.prompt_size);
  }
  if (const std::size_t at = size - size % kTypedSpacing;
      size <= at + kNearPromptEnd && is_typed_landmark(slot, at)) {
    idle_fork(slot, at).landmark = Landmark::typed_text;
    for (Slot& other : slots_) {
      if (other.is_evictable() && other.landmark == Landmark::typed_text &&
          other.tokens.size() + kTypedLandmarks * kTypedSpacing <= at &&
          starts_with(slot, other, other.tokens.size())) {
        clear(other);
      }
    }
  }
}

void SlotPool::drop_old_turns(const Slot& slot) {
  if (!forgets_) {
    return;
  }
  std::vector<Slot*> turns;
  for (Slot& other : slots_) {
    // A template may have rewritten the last tokens of an earlier prompt.
    if (&other != &slot && other.is_evictable() && other.owner.expired() &&
        other.landmark == Landmark::none && other.prompt_size > kEditedTail &&
        starts_with(slot, other, other.prompt_size - kEditedTail)) {
      turns.push_back(&other);
    }
  }
  // The fork at a prompt's end outlasts the replies to that prompt.
  std::ranges::sort(turns, std::greater(), [](const Slot* turn) {
    return std::tuple(turn->prompt_size, turn->tokens.size() <= turn->prompt_size, turn->last_used);
  });
  for (Slot* turn : turns | std::views::drop(kOldTurns)) {
    clear(*turn);
  }
}

// An idle slot with just the first `length` tokens of `slot`. Another choice may have left one.
Slot& SlotPool::idle_fork(const Slot& slot, std::size_t length) {
  const auto prefix = std::span(slot.tokens).first(length);
  const auto found = std::ranges::find_if(slots_, [&](const Slot& other) {
    return other.is_idle() && other.has_scope_of(slot) && std::ranges::equal(other.tokens, prefix);
  });
  if (found != slots_.end()) {
    found->last_used = ++clock_;
    return *found;
  }
  Slot& left = *find_free(nullptr);
  evict(left);
  left.scope = slot.scope;
  left.private_to = slot.private_to;
  left.owner.reset();
  left.prompt_size = length;
  left.is_later_choice = false;
  left.landmark = Landmark::none;
  left.last_used = ++clock_;
  fork(slot, left);
  truncate(left, length);
  return left;
}

}  // namespace nextok::engine
