#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "engine/scheduler/page_counter.h"
#include "engine/scheduler/slot.h"
#include "runtime/runtime.h"

namespace nextok::engine {

struct CacheLimits {
  std::size_t memory = 0;       // Bytes of all slots.
  std::size_t idle_bytes = 0;   // Bytes of the idle ones.
  std::size_t checkpoints = 0;  // For each slot.
};

// The slots of one runtime, and the prefix cache that the idle ones make up. A paged runtime gets
// as many slots as fit in memory, and any other has a fixed number.
class SlotPool {
 public:
  SlotPool(runtime::Runtime& runtime, CacheLimits limits);

  [[nodiscard]] runtime::Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] const CacheLimits& limits() const { return limits_; }
  [[nodiscard]] bool is_paged() const { return page_counter_.has_value(); }
  [[nodiscard]] const PageCounter& page_counter() const { return *page_counter_; }  // If paged.
  [[nodiscard]] bool needs_checkpoints() const { return needs_checkpoints_; }
  [[nodiscard]] std::deque<Slot>& all() { return slots_; }

  // A slot that holds the longest cached part of the request's prefix, and nothing after it. Null
  // if every slot is busy.
  Slot* acquire(const SlotRequest& request);
  // For a caller that will load() it: the least valuable idle slot, with its old contents, or null.
  Slot* acquire_any(const SlotRequest& request);
  // Makes a busy slot a fork of another, if that one now holds more of the prefix.
  void reuse_longer_prefix(Slot& slot, const SlotRequest& request);
  void release(Slot& slot);

  // Records tokens that the runtime has evaluated.
  void append(Slot& slot, std::span<const Token> tokens);
  // Keeps `length` tokens. A model that cannot go back there keeps fewer: its last checkpoint's,
  // or none.
  void truncate(Slot& slot, std::size_t length);
  // Empties the slot if a failed step has left the runtime with other tokens than the slot records.
  void recover(Slot& slot);
  // Replaces the contents with a saved cache. Throws InputError, with the slot as it was.
  void load(Slot& slot, const SlotRequest& request, std::span<const std::byte> saved,
            std::vector<Checkpoint> checkpoints);

  // The first length above `length` at which a prefill must pause for a checkpoint, or SIZE_MAX.
  [[nodiscard]] std::size_t next_checkpoint(std::size_t length, std::size_t prompt_size) const;
  // The slot may yet lose its last `held` tokens, so the checkpoint before those stays too.
  void checkpoint(Slot& slot, bool before_drafts, std::size_t held = 0);

  // Forks that stay behind, in slot_forks.cpp.

  // A model with windows or recurrent layers forgets: it can trim only its last tokens. Call this
  // before its slot gets `count` more. Where a later prompt may want to come back to, a fork of the
  // slot stays behind as an idle one.
  void leave_fork_behind(const Slot& slot, std::size_t count);
  // The next length at which a prefill must pause for that, or SIZE_MAX.
  [[nodiscard]] std::size_t next_fork(const Slot& slot) const;
  // Call it when a reply ends. Of the idle slots of its earlier turns, only the latest few stay.
  void drop_old_turns(const Slot& slot);
  // Says that a prompt that waits for this slot has only its first `length` tokens in common.
  void expect_branch(Slot& slot, std::size_t length) const;

  // Eviction, in slot_eviction.cpp. Only idle slots are ever evicted.

  // Evicts until `bytes` more fit in memory. The most recent slot loses a page at a time.
  void make_room(std::size_t bytes);
  // Evicts until the idle slots are within their own limit. The most recent slot is spared, and
  // with `spares_owned` so are those of unfinished sequences.
  void enforce_idle_limit(bool spares_owned);
  // Returns whether there were any.
  bool evict_all_idle();
  void clear_scope(const CacheScope& scope);
  // If this slot's tokens are a prefix of another's, or the reverse, keeps only the longer.
  void deduplicate(Slot& slot);

  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] std::size_t idle_bytes() const;
  [[nodiscard]] std::uint64_t evictions() const { return evictions_; }

 private:
  // How well a slot serves a request.
  struct Match {
    Slot* slot = nullptr;
    std::size_t usable = 0;       // What truncate() would leave of `common`.
    bool may_take = false;        // Otherwise the slot can only be forked.
    std::size_t common = 0;       // The tokens that it has in common with the prefix.
    std::size_t most_common = 0;  // The most that any slot has in common, usable or not.
  };

  [[nodiscard]] Match best_match(const SlotRequest& request);
  [[nodiscard]] bool should_overwrite(const SlotRequest& request, const Match& match) const;
  [[nodiscard]] std::size_t truncated_length(const Slot& slot, std::size_t length) const;
  [[nodiscard]] bool can_replace(const Slot& longer, const Slot& shorter) const;
  [[nodiscard]] Slot* find_free(const Owner& owner);
  [[nodiscard]] Slot* next_to_evict();
  Slot& idle_fork(const Slot& slot, std::size_t length);
  void set_job(Slot& slot, std::uint64_t job_id);
  void fork(const Slot& from, Slot& to);
  void resize(Slot& slot, std::size_t length);
  void evict(Slot& slot);
  void clear(Slot& slot);

  runtime::Runtime* runtime_;
  CacheLimits limits_;
  bool needs_checkpoints_;
  std::optional<PageCounter> page_counter_;
  bool forgets_;
  std::deque<Slot> slots_;
  const Slot* most_recent_ = nullptr;  // The last to be released that other requests may reuse.
  std::uint64_t clock_ = 0;            // Counts releases, for Slot::last_used.
  std::uint64_t evictions_ = 0;
};

}  // namespace nextok::engine
