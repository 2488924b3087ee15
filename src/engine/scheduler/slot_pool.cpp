#include "engine/scheduler/slot_pool.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Without paging a fork is a copy, and copying this many cached tokens costs about as much as
// evaluating one.
constexpr std::size_t kCopiesPerToken = 128;
// Each new prompt is compared with every slot, so their number is bounded too.
constexpr std::size_t kMaxSlots = 4096;

bool has_other_owner(const Slot& slot, const Owner& owner) {
  const Owner current = slot.owner.lock();
  return current != nullptr && current != owner;
}

void label(Slot& slot, const SlotRequest& request) {
  slot.scope = request.scope.name;
  slot.private_to.reset();
  if (request.scope.private_to) {
    slot.private_to = request.scope.private_to;
  }
  slot.owner = request.owner;
  slot.prompt_size = request.prompt_size;
  slot.is_being_typed = request.is_being_typed;
  slot.is_later_choice = request.is_later_choice;
  slot.branch_point = 0;
  slot.landmark = Landmark::none;
}

}  // namespace

SlotPool::SlotPool(runtime::Runtime& runtime, CacheLimits limits)
    : runtime_(&runtime),
      limits_(limits),
      needs_checkpoints_(runtime.needs_checkpoints()),
      page_counter_(runtime.paging()),
      forgets_(is_paged() && page_counter_->paging().own_bytes(1) != 0),
      slots_(runtime.sequences()) {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    slots_[index].index = index;
  }
}

Slot* SlotPool::acquire(const SlotRequest& request) {
  Slot* target = find_free(request.owner);
  if (target == nullptr) {
    return nullptr;
  }
  const Match match = best_match(request);
  if (match.may_take &&
      (should_overwrite(request, match) || has_other_owner(*target, request.owner))) {
    target = match.slot;
  }
  if (target != match.slot) {
    evict(*target);
    label(*target, request);
    if (match.usable != 0 &&
        (is_paged() || match.usable * kCopiesPerToken >= match.slot->tokens.size())) {
      fork(*match.slot, *target);
      if (match.slot->landmark != Landmark::none) {
        match.slot->last_used = ++clock_;
      }
    }
  }
  label(*target, request);
  truncate(*target, std::min(match.usable, target->tokens.size()));
  set_job(*target, request.job_id);
  if (forgets_ && match.most_common >= match.usable + page_counter_->paging().tokens) {
    expect_branch(*target, match.most_common);
  }
  return target;
}

Slot* SlotPool::acquire_any(const SlotRequest& request) {
  Slot* slot = find_free(request.owner);
  if (slot != nullptr) {
    set_job(*slot, request.job_id);
  }
  return slot;
}

void SlotPool::reuse_longer_prefix(Slot& slot, const SlotRequest& request) {
  if (const Match match = best_match(request); match.usable > slot.tokens.size()) {
    fork(*match.slot, slot);
    truncate(slot, match.usable);
  }
}

void SlotPool::release(Slot& slot) {
  set_job(slot, 0);
  slot.last_used = ++clock_;
  if (!slot.private_to && !slot.tokens.empty()) {
    most_recent_ = &slot;
  }
  slot.unpaged_bytes = is_paged() ? 0 : runtime_->cache_bytes(slot.index);
  for (const Checkpoint& checkpoint : slot.checkpoints) {
    slot.unpaged_bytes += checkpoint.state->size();
  }
}

void SlotPool::append(Slot& slot, std::span<const Token> tokens) {
  const std::size_t start = slot.tokens.size();
  resize(slot, start + tokens.size());
  std::ranges::copy(tokens, std::span(slot.tokens).subspan(start).begin());
}

void SlotPool::truncate(Slot& slot, std::size_t length) {
  const std::size_t kept = truncated_length(slot, length);
  if (kept == slot.tokens.size()) {
    return;
  }
  std::erase_if(slot.checkpoints, [&](const Checkpoint& each) { return each.length > kept; });
  try {
    if (needs_checkpoints_ && kept != 0) {
      runtime_->rewind(slot.index, kept, *slot.checkpoints.back().state);
    } else {
      runtime_->trim(slot.index, kept);
    }
    resize(slot, kept);
  } catch (const std::exception&) {
    clear(slot);  // Its tokens will be evaluated again, which reports any lasting error.
  }
}

void SlotPool::recover(Slot& slot) {
  if (runtime_->length(slot.index) != slot.tokens.size()) {
    clear(slot);
  }
}

std::size_t SlotPool::next_checkpoint(std::size_t length, std::size_t prompt_size) const {
  // The last token is always evaluated again, for its logits, so no checkpoint follows it.
  const std::size_t last = (prompt_size - 1) / kCheckpointSpacing;
  const std::size_t first = last - std::min(last, limits_.checkpoints) + 1;
  const std::size_t next = std::max(first, length / kCheckpointSpacing + 1);
  return needs_checkpoints_ && next <= last ? next * kCheckpointSpacing
                                            : std::numeric_limits<std::size_t>::max();
}

void SlotPool::checkpoint(Slot& slot, bool before_drafts, std::size_t held) {
  std::vector<Checkpoint>& kept = slot.checkpoints;
  if (slot.tokens.empty() || (!kept.empty() && kept.back().length == slot.tokens.size())) {
    return;
  }
  const std::size_t needed =
      truncated_length(slot, slot.tokens.size() - std::min(held, slot.tokens.size()));
  std::erase_if(
      kept, [&](const Checkpoint& each) { return each.before_drafts && each.length != needed; });
  if (!before_drafts && !kept.empty() && kept.size() >= limits_.checkpoints) {
    kept.erase(kept.begin());
  }
  kept.push_back(
      {.length = slot.tokens.size(),
       .state = std::make_shared<std::vector<std::byte>>(runtime_->checkpoint(slot.index)),
       .before_drafts = before_drafts});
}

void SlotPool::load(Slot& slot, const SlotRequest& request, std::span<const std::byte> saved,
                    std::vector<Checkpoint> checkpoints) {
  make_room(is_paged() ? page_counter_->growth({}, request.prefix.size()) : 0);
  runtime_->load(slot.index, saved);
  try {
    if (runtime_->length(slot.index) != request.prefix.size()) {
      throw InputError("its cache does not hold its tokens");
    }
    resize(slot, 0);
    label(slot, request);
    append(slot, request.prefix);
  } catch (...) {
    clear(slot);
    throw;
  }
  slot.checkpoints = std::move(checkpoints);
}

SlotPool::Match SlotPool::best_match(const SlotRequest& request) {
  const auto value = [](const Match& match) {
    return std::tuple(match.usable, match.may_take, match.common);
  };
  Match best;
  std::size_t most_common = 0;
  for (Slot& slot : slots_) {
    if (!slot.tokens.empty() && slot.is_in(request.scope)) {
      const std::size_t common = common_prefix_length(slot.tokens, request.prefix);
      const bool may_take = common != 0 && slot.is_idle() && slot.landmark == Landmark::none &&
                            !has_other_owner(slot, request.owner);
      most_common = std::max(most_common, common);
      best = std::ranges::max(best, Match{&slot, truncated_length(slot, common), may_take, common},
                              {}, value);
    }
  }
  best.most_common = most_common;
  return best;
}

// Whether to cut the matching slot down to the prefix and use it, instead of forking it.
bool SlotPool::should_overwrite(const SlotRequest& request, const Match& match) const {
  const Slot& slot = *match.slot;
  if (match.usable == slot.tokens.size()) {
    // A model that forgets could not come back here from far ahead, as an edited message needs.
    return !forgets_ || request.is_being_typed || slot.tokens.size() < slot.prompt_size ||
           request.prefix.size() <= match.usable + kEditedTail;
  }
  const bool is_edit = match.common + kEditedTail >= slot.prompt_size &&
                       2 * match.common >= std::min(slot.prompt_size, request.prefix.size());
  // Two short questions after one system prompt look like an edit too. Where a fork costs only a
  // page, both stay cached.
  return is_edit && (!is_paged() || request.is_being_typed || slot.owner.lock() == request.owner);
}

// How many tokens truncate(slot, length) would keep.
std::size_t SlotPool::truncated_length(const Slot& slot, std::size_t length) const {
  if (forgets_ && length < runtime_->shortest_trim(slot.index)) {
    return 0;
  }
  if (!needs_checkpoints_ || length == slot.tokens.size()) {
    return length;
  }
  const auto past = std::ranges::upper_bound(slot.checkpoints, length, {}, &Checkpoint::length);
  return past == slot.checkpoints.begin() ? 0 : std::prev(past)->length;
}

// The least valuable idle slot, or on a paged runtime a new one. The slots of later choices are
// worth less than others: a few requests can leave thousands, and few are ever continued.
Slot* SlotPool::find_free(const Owner& owner) {
  const auto value = [&](const Slot& slot) {
    return std::tuple(!slot.is_idle(), !slot.tokens.empty(), has_other_owner(slot, owner),
                      !slot.is_later_choice, slot.last_used);
  };
  Slot& least = *std::ranges::min_element(slots_, {}, value);
  if (is_paged() && (!least.is_idle() || (!least.tokens.empty() && slots_.size() < kMaxSlots))) {
    const std::size_t index = runtime_->add_sequence();
    slots_.emplace_back().index = index;
    return &slots_.back();
  }
  return least.is_idle() ? &least : nullptr;
}

void SlotPool::set_job(Slot& slot, std::uint64_t job_id) {
  slot.job_id = job_id;
  if (is_paged()) {
    page_counter_->set_busy(slot.pages, job_id != 0);
  }
}

void SlotPool::fork(const Slot& from, Slot& to) {
  try {
    runtime_->fork(from.index, to.index);
    to.tokens = from.tokens;
    to.checkpoints = from.checkpoints;
    if (is_paged()) {
      page_counter_->fork(from.pages, to.pages);
    }
  } catch (...) {
    clear(to);
    throw;
  }
}

void SlotPool::resize(Slot& slot, std::size_t length) {
  // If the first call throws, the slot has fewer tokens than the runtime, which recover() notices.
  if (is_paged()) {
    page_counter_->resize(slot.pages, length);
  }
  slot.tokens.resize(length);
}

void SlotPool::clear(Slot& slot) {
  runtime_->trim(slot.index, 0);
  resize(slot, 0);
  slot.tokens.shrink_to_fit();
  slot.checkpoints.clear();
  slot.unpaged_bytes = 0;
}

}  // namespace nextok::engine
