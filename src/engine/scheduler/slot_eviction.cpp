// The part of SlotPool that keeps the slots within their memory limits.

#include <algorithm>
#include <tuple>

#include "engine/scheduler/slot_pool.h"

namespace nextok::engine {

void SlotPool::make_room(std::size_t bytes) {
  while (is_paged() && this->bytes() + bytes > limits_.memory) {
    Slot* victim = next_to_evict();
    if (victim == nullptr) {
      return;
    }
    const std::size_t pages = page_counter_->paging().pages_for(victim->tokens.size());
    if (victim == most_recent_ && !needs_checkpoints_ && pages > 1) {
      truncate(*victim, (pages - 1) * page_counter_->paging().tokens);
    } else {
      evict(*victim);
    }
  }
}

void SlotPool::enforce_idle_limit(bool spares_owned) {
  for (Slot& slot : slots_) {
    if (slot.is_evictable() && slot.private_to && slot.private_to->expired()) {
      clear(slot);
    }
  }
  while (idle_bytes() > limits_.idle_bytes) {
    Slot* victim = next_to_evict();
    // A Sequence's slot is idle between two calls. If it were evicted at once, every token would
    // need a whole prefill.
    if (victim == nullptr || victim == most_recent_ ||
        (!victim->owner.expired() && (spares_owned || victim->last_used == clock_))) {
      return;
    }
    evict(*victim);
  }
}

bool SlotPool::evict_all_idle() {
  const std::uint64_t before = evictions_;
  for (Slot& slot : slots_) {
    if (slot.is_evictable()) {
      evict(slot);
    }
  }
  return evictions_ != before;
}

void SlotPool::clear_scope(const CacheScope& scope) {
  for (Slot& slot : slots_) {
    if (slot.is_evictable() && slot.is_in(scope)) {
      clear(slot);
    }
  }
}

void SlotPool::deduplicate(Slot& slot) {
  if (needs_checkpoints_ || slot.private_to) {
    return;  // With checkpoints, the longer slot may not be able to go back to the shorter.
  }
  for (Slot& other : slots_) {
    if (&other == &slot || !slot.is_evictable() || !other.is_evictable() || other.private_to ||
        other.scope != slot.scope) {
      continue;
    }
    Slot& shorter = other.tokens.size() <= slot.tokens.size() ? other : slot;
    Slot& longer = &shorter == &other ? slot : other;
    if (shorter.owner.expired() && can_replace(longer, shorter) &&
        shorter.tokens.back() == longer.tokens[shorter.tokens.size() - 1] &&
        common_prefix_length(shorter.tokens, longer.tokens) == shorter.tokens.size()) {
      longer.is_later_choice = longer.is_later_choice && shorter.is_later_choice;
      clear(shorter);
      release(longer);
    }
  }
}

// Whether a slot can go back as far as a prompt would want of the shorter one.
bool SlotPool::can_replace(const Slot& longer, const Slot& shorter) const {
  const std::size_t wanted = shorter.tokens.size() - std::min(shorter.tokens.size(), kEditedTail);
  return !forgets_ || (shorter.landmark == Landmark::none &&
                       runtime_->shortest_trim(longer.index) <=
                           std::max(wanted, runtime_->shortest_trim(shorter.index)));
}

std::size_t SlotPool::bytes() const {
  return idle_bytes() + (is_paged() ? page_counter_->bytes() - page_counter_->idle_bytes() : 0);
}

std::size_t SlotPool::idle_bytes() const {
  std::size_t bytes = is_paged() ? page_counter_->idle_bytes() : 0;
  for (const Slot& slot : slots_) {
    bytes += slot.is_idle() ? slot.unpaged_bytes : 0;
  }
  return bytes;
}

// The least recently used, but the slots of unfinished sequences and the most recent one go last.
Slot* SlotPool::next_to_evict() {
  const auto value = [&](const Slot& slot) {
    return std::tuple(!slot.is_evictable(), &slot == most_recent_, !slot.owner.expired(),
                      slot.last_used);
  };
  Slot& least = *std::ranges::min_element(slots_, {}, value);
  return least.is_evictable() ? &least : nullptr;
}

void SlotPool::evict(Slot& slot) {
  evictions_ += slot.tokens.empty() ? 0U : 1U;
  clear(slot);
}

}  // namespace nextok::engine
