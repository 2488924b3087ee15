#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nextok/token.h"
#include "runtime/runtime.h"

namespace nextok::engine {

inline constexpr std::size_t kCheckpointSpacing = 8;

// A length that a model which cannot trim can go back to.
struct Checkpoint {
  std::size_t length = 0;
  std::shared_ptr<const std::vector<std::byte>> state;
  bool before_drafts = false;  // A cache keeps only the latest of these.
};

// Stands for one sequence. A cache whose owner is alive is the last that another takes.
using Owner = std::shared_ptr<const void>;
Owner new_owner();

// One of the runtime's sequences.
struct Cache {
  std::size_t index = 0;
  std::vector<Token> tokens;            // Exactly those that the runtime holds.
  std::vector<Checkpoint> checkpoints;  // Shortest first.
  std::size_t prompt_size = 0;
  std::uint64_t holder = 0;  // 0 when it is idle.
  std::weak_ptr<const void> owner;
  std::uint64_t last_used = 0;
  std::size_t idle_bytes = 0;
};

// Who wants a cache, and for what.
struct Claim {
  std::uint64_t holder = 0;
  Owner owner;
  std::span<const Token> prefix;  // The most that may be reused.
  std::size_t prompt_size = 0;
};

// The caches of one runtime: which to reuse, which to overwrite, and how to shorten one.
class Caches {
 public:
  Caches(runtime::Runtime& runtime, std::size_t most_checkpoints);

  [[nodiscard]] runtime::Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] bool needs_checkpoints() const { return needs_checkpoints_; }
  [[nodiscard]] std::span<Cache> all() { return caches_; }
  [[nodiscard]] Cache* held_by(std::uint64_t holder);

  // A cache with as much of the prefix as any can give, and nothing else; null if none is idle.
  Cache* acquire(const Claim& claim);
  // The idle cache that is worth least, with its contents untouched, or null.
  Cache* acquire_spare(const Claim& claim);
  void release(Cache& cache);

  // Goes back to `length`, or to the last checkpoint that is not past it.
  void shorten(Cache& cache, std::size_t length);
  // Follows the runtime after a step that failed.
  void recover(Cache& cache);

  // Where a prefill must next pause for a checkpoint: the first such length above `length`.
  [[nodiscard]] std::size_t next_checkpoint(std::size_t length, std::size_t prompt_size) const;
  void checkpoint(Cache& cache, bool before_drafts);

  // Replaces the contents. Throws InputError, with the cache as it was.
  void load(Cache& cache, std::span<const std::byte> saved, std::span<const Token> tokens,
            std::vector<Checkpoint> checkpoints);

  // Empties idle caches until they fit the budget.
  void evict(std::size_t budget);
  [[nodiscard]] std::size_t idle_bytes() const;
  [[nodiscard]] std::uint64_t evictions() const { return evictions_; }

 private:
  [[nodiscard]] std::size_t reach(const Cache& cache, std::size_t length) const;
  [[nodiscard]] Cache* spare(const Owner& owner);
  void copy(const Cache& from, Cache& to);
  void clear(Cache& cache);

  runtime::Runtime* runtime_;
  bool needs_checkpoints_;
  std::size_t most_checkpoints_;
  std::vector<Cache> caches_;
  std::uint64_t clock_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace nextok::engine
