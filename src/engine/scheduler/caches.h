#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/scheduler/page_ledger.h"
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

// Who may reuse a cache: requests whose scopes are equal.
struct CacheScope {
  std::string name;
  // Set for a request that leaves no cache. Its caches serve it alone, and end with it.
  Owner only_for;

  bool operator==(const CacheScope&) const = default;
};

// One of the runtime's sequences.
struct Cache {
  [[nodiscard]] bool is_in(const CacheScope& asked) const;

  std::size_t index = 0;
  std::vector<Token> tokens;            // Exactly those that the runtime holds.
  std::vector<Checkpoint> checkpoints;  // Shortest first.
  PageLedger::Table pages;
  std::size_t prompt_size = 0;
  bool is_later_choice = false;
  std::string scope;
  std::optional<std::weak_ptr<const void>> only_for;
  std::uint64_t holder = 0;  // 0 when it is idle.
  std::weak_ptr<const void> owner;
  std::uint64_t last_used = 0;
  std::size_t unpaged_bytes = 0;  // Of an idle cache: what the page ledger does not count.
};

// Who wants a cache, and for what.
struct Claim {
  std::uint64_t holder = 0;
  Owner owner;
  const CacheScope& scope;
  std::span<const Token> prefix;  // The most that may be reused.
  std::size_t prompt_size = 0;
  bool is_typed = false;  // The prompt is being typed, so its earlier versions are of no use.
  bool is_later_choice = false;  // Not the first of its request.
};

struct CacheLimits {
  std::size_t memory = 0;       // Bytes of all caches.
  std::size_t idle_bytes = 0;   // Bytes of the idle ones.
  std::size_t checkpoints = 0;  // For each cache.
};

std::size_t shared_length(std::span<const Token> left, std::span<const Token> right);

// The caches of one runtime: which to reuse, which to overwrite, and how to shorten one. A paged
// runtime gets as many as fit in memory, and any other has a fixed number.
class Caches {
 public:
  Caches(runtime::Runtime& runtime, CacheLimits limits);

  [[nodiscard]] runtime::Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] const CacheLimits& limits() const { return limits_; }
  [[nodiscard]] const std::optional<PageLedger>& ledger() const { return ledger_; }
  [[nodiscard]] bool needs_checkpoints() const { return needs_checkpoints_; }
  [[nodiscard]] std::deque<Cache>& all() { return caches_; }

  // A cache with as much of the prefix as any can give, and nothing else; null if none is idle.
  Cache* acquire(const Claim& claim);
  // The idle cache that is worth least, with its contents and scope untouched, or null.
  Cache* acquire_spare(const Claim& claim);
  // Makes a held cache a fork of another, if that has more of the prefix.
  void catch_up(Cache& cache, const Claim& claim);
  void release(Cache& cache);

  // Records tokens that the runtime has evaluated.
  void append(Cache& cache, std::span<const Token> tokens);
  // Goes back to `length`, or to the last checkpoint that is not past it.
  void shorten(Cache& cache, std::size_t length);
  // Follows the runtime after a step that failed.
  void recover(Cache& cache);

  // Where a prefill must next pause for a checkpoint: the first such length above `length`.
  [[nodiscard]] std::size_t next_checkpoint(std::size_t length, std::size_t prompt_size) const;
  void checkpoint(Cache& cache, bool before_drafts);

  // Replaces the contents. Throws InputError, with the cache as it was.
  void load(Cache& cache, const Claim& claim, std::span<const std::byte> saved,
            std::vector<Checkpoint> checkpoints);

  // Evicts idle caches until `bytes` more fit in memory. The latest loses only what it must.
  void make_room(std::size_t bytes);
  // Evicts idle caches until they are within their own limit. The latest is spared, and with
  // `spares_owned` so are those of unfinished sequences.
  void limit_idle(bool spares_owned);
  // Returns whether there were any.
  bool evict_all_idle();
  // Empties the idle caches of a request that leaves none.
  void forget(const CacheScope& scope);
  // Of an idle cache and another that starts with all its tokens, keeps the longer alone.
  void merge_duplicates(Cache& cache);

  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] std::size_t idle_bytes() const;
  [[nodiscard]] std::uint64_t evictions() const { return evictions_; }

 private:
  struct Match {
    Cache* cache = nullptr;
    std::size_t usable = 0;
    bool may_take = false;
    std::size_t shared = 0;
  };

  [[nodiscard]] Match best_match(const Claim& claim);
  [[nodiscard]] bool replaces(const Claim& claim, const Match& match) const;
  [[nodiscard]] std::size_t reach(const Cache& cache, std::size_t length) const;
  [[nodiscard]] Cache* spare(const Owner& owner);
  [[nodiscard]] Cache* next_to_evict();
  void hold(Cache& cache, std::uint64_t holder);
  void copy(const Cache& from, Cache& to);
  void resize(Cache& cache, std::size_t length);
  void evict(Cache& cache);
  void clear(Cache& cache);

  runtime::Runtime* runtime_;
  CacheLimits limits_;
  bool needs_checkpoints_;
  std::optional<PageLedger> ledger_;
  std::deque<Cache> caches_;
  const Cache* latest_ = nullptr;  // The last to be released that later requests may reuse.
  std::uint64_t clock_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace nextok::engine
