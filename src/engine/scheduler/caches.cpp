#include "engine/scheduler/caches.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "nextok/error.h"

namespace nextok::engine {
namespace {

// A prompt that parts from a cached one within this many tokens of its end is an edit of it, such
// as a keystroke, and may take its place. Any other leaves the old one cached.
constexpr std::size_t kEditedTail = 16;
// With no pages to share, copying this many cached tokens costs about as much as evaluating one.
constexpr std::size_t kCopiesPerToken = 128;
// Each new prompt is compared with every cache, so their number is bounded too.
constexpr std::size_t kMaxCaches = 4096;

bool is_anothers(const Cache& cache, const Owner& owner) {
  const Owner current = cache.owner.lock();
  return current != nullptr && current != owner;
}

bool is_evictable(const Cache& cache) { return cache.holder == 0 && !cache.tokens.empty(); }

void assign(Cache& cache, const Claim& claim) {
  cache.scope = claim.scope.name;
  cache.only_for.reset();
  if (claim.scope.only_for) {
    cache.only_for = claim.scope.only_for;
  }
  cache.owner = claim.owner;
  cache.prompt_size = claim.prompt_size;
  cache.is_later_choice = claim.is_later_choice;
}

}  // namespace

Owner new_owner() { return std::make_shared<char>(); }

std::size_t shared_length(std::span<const Token> left, std::span<const Token> right) {
  return static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
}

bool Cache::is_in(const CacheScope& asked) const {
  return asked.only_for ? only_for && only_for->lock() == asked.only_for
                        : !only_for && scope == asked.name;
}

Caches::Caches(runtime::Runtime& runtime, CacheLimits limits)
    : runtime_(&runtime),
      limits_(limits),
      needs_checkpoints_(runtime.needs_checkpoints()),
      ledger_(runtime.paging()),
      caches_(runtime.sequences()) {
  for (std::size_t index = 0; index < caches_.size(); ++index) {
    caches_[index].index = index;
  }
}

Cache* Caches::acquire(const Claim& claim) {
  Cache* target = spare(claim.owner);
  if (target == nullptr) {
    return nullptr;
  }
  const Match match = best_match(claim);
  if (match.may_take && (replaces(claim, match) || is_anothers(*target, claim.owner))) {
    target = match.cache;
  }
  if (target != match.cache) {
    evict(*target);
    assign(*target, claim);
    if (match.usable != 0 &&
        (ledger_ || match.usable * kCopiesPerToken >= match.cache->tokens.size())) {
      copy(*match.cache, *target);
    }
  }
  assign(*target, claim);
  shorten(*target, std::min(match.usable, target->tokens.size()));
  hold(*target, claim.holder);
  return target;
}

Cache* Caches::acquire_spare(const Claim& claim) {
  Cache* cache = spare(claim.owner);
  if (cache != nullptr) {
    hold(*cache, claim.holder);
  }
  return cache;
}

void Caches::catch_up(Cache& cache, const Claim& claim) {
  if (const Match match = best_match(claim); match.usable > cache.tokens.size()) {
    copy(*match.cache, cache);
    shorten(cache, match.usable);
  }
}

void Caches::release(Cache& cache) {
  hold(cache, 0);
  cache.last_used = ++clock_;
  if (!cache.only_for && !cache.tokens.empty()) {
    latest_ = &cache;
  }
  cache.unpaged_bytes = ledger_ ? 0 : runtime_->cache_bytes(cache.index);
  for (const Checkpoint& checkpoint : cache.checkpoints) {
    cache.unpaged_bytes += checkpoint.state->size();
  }
}

void Caches::append(Cache& cache, std::span<const Token> tokens) {
  const std::size_t start = cache.tokens.size();
  resize(cache, start + tokens.size());
  std::ranges::copy(tokens, std::span(cache.tokens).subspan(start).begin());
}

void Caches::shorten(Cache& cache, std::size_t length) {
  const std::size_t kept = reach(cache, length);
  if (kept == cache.tokens.size()) {
    return;
  }
  std::erase_if(cache.checkpoints, [&](const Checkpoint& each) { return each.length > kept; });
  try {
    if (needs_checkpoints_ && kept != 0) {
      runtime_->rewind(cache.index, kept, *cache.checkpoints.back().state);
    } else {
      runtime_->trim(cache.index, kept);
    }
    resize(cache, kept);
  } catch (const std::exception&) {
    clear(cache);  // The tokens are evaluated again, and an error that lasts shows there.
  }
}

void Caches::recover(Cache& cache) {
  if (runtime_->length(cache.index) != cache.tokens.size()) {
    clear(cache);
  }
}

std::size_t Caches::next_checkpoint(std::size_t length, std::size_t prompt_size) const {
  // The last token is always evaluated again, for its logits, so none is kept after it.
  const std::size_t last = (prompt_size - 1) / kCheckpointSpacing;
  const std::size_t first = last - std::min(last, limits_.checkpoints) + 1;
  const std::size_t next = std::max(first, length / kCheckpointSpacing + 1);
  return needs_checkpoints_ && next <= last ? next * kCheckpointSpacing
                                            : std::numeric_limits<std::size_t>::max();
}

void Caches::checkpoint(Cache& cache, bool before_drafts) {
  std::vector<Checkpoint>& kept = cache.checkpoints;
  if (cache.tokens.empty() || (!kept.empty() && kept.back().length == cache.tokens.size())) {
    return;
  }
  std::erase_if(kept, [](const Checkpoint& each) { return each.before_drafts; });
  if (!before_drafts && !kept.empty() && kept.size() >= limits_.checkpoints) {
    kept.erase(kept.begin());
  }
  kept.push_back(
      {.length = cache.tokens.size(),
       .state = std::make_shared<std::vector<std::byte>>(runtime_->checkpoint(cache.index)),
       .before_drafts = before_drafts});
}

void Caches::load(Cache& cache, const Claim& claim, std::span<const std::byte> saved,
                  std::vector<Checkpoint> checkpoints) {
  make_room(ledger_ ? ledger_->growth({}, claim.prefix.size()) : 0);
  runtime_->load(cache.index, saved);
  try {
    if (runtime_->length(cache.index) != claim.prefix.size()) {
      throw InputError("its cache does not hold its tokens");
    }
    resize(cache, 0);
    assign(cache, claim);
    append(cache, claim.prefix);
  } catch (...) {
    clear(cache);
    throw;
  }
  cache.checkpoints = std::move(checkpoints);
}

void Caches::make_room(std::size_t bytes) {
  while (ledger_ && this->bytes() + bytes > limits_.memory) {
    Cache* victim = next_to_evict();
    if (victim == nullptr) {
      return;
    }
    const std::size_t pages = ledger_->pages_for(victim->tokens.size());
    if (victim == latest_ && !needs_checkpoints_ && pages > 1) {
      shorten(*victim, (pages - 1) * ledger_->paging().tokens);
    } else {
      evict(*victim);
    }
  }
}

void Caches::limit_idle(bool spares_owned) {
  for (Cache& cache : caches_) {
    if (is_evictable(cache) && cache.only_for && cache.only_for->expired()) {
      clear(cache);
    }
  }
  while (idle_bytes() > limits_.idle_bytes) {
    Cache* victim = next_to_evict();
    // Without its cache, a sequence that is between two tokens would start over for each.
    if (victim == nullptr || victim == latest_ ||
        (!victim->owner.expired() && (spares_owned || victim->last_used == clock_))) {
      return;
    }
    evict(*victim);
  }
}

bool Caches::evict_all_idle() {
  const std::uint64_t before = evictions_;
  for (Cache& cache : caches_) {
    if (is_evictable(cache)) {
      evict(cache);
    }
  }
  return evictions_ != before;
}

void Caches::forget(const CacheScope& scope) {
  for (Cache& cache : caches_) {
    if (is_evictable(cache) && cache.is_in(scope)) {
      clear(cache);
    }
  }
}

void Caches::merge_duplicates(Cache& cache) {
  if (needs_checkpoints_ || cache.only_for) {
    return;  // Without a checkpoint there, the longer cache cannot go back to the shorter.
  }
  for (Cache& other : caches_) {
    if (&other == &cache || !is_evictable(cache) || !is_evictable(other) || other.only_for ||
        other.scope != cache.scope) {
      continue;
    }
    Cache& shorter = other.tokens.size() <= cache.tokens.size() ? other : cache;
    Cache& longer = &shorter == &other ? cache : other;
    if (shorter.owner.expired() &&
        shorter.tokens.back() == longer.tokens[shorter.tokens.size() - 1] &&
        shared_length(shorter.tokens, longer.tokens) == shorter.tokens.size()) {
      longer.is_later_choice = longer.is_later_choice && shorter.is_later_choice;
      clear(shorter);
      release(longer);
    }
  }
}

std::size_t Caches::bytes() const {
  return idle_bytes() + (ledger_ ? ledger_->bytes() - ledger_->idle_bytes() : 0);
}

std::size_t Caches::idle_bytes() const {
  std::size_t bytes = ledger_ ? ledger_->idle_bytes() : 0;
  for (const Cache& cache : caches_) {
    bytes += cache.holder == 0 ? cache.unpaged_bytes : 0;
  }
  return bytes;
}

Caches::Match Caches::best_match(const Claim& claim) {
  const auto worth = [](const Match& match) {
    return std::tuple(match.usable, match.may_take, match.shared);
  };
  Match best;
  for (Cache& cache : caches_) {
    if (!cache.tokens.empty() && cache.is_in(claim.scope)) {
      const std::size_t shared = shared_length(cache.tokens, claim.prefix);
      const bool may_take = shared != 0 && cache.holder == 0 && !is_anothers(cache, claim.owner);
      best =
          std::ranges::max(best, Match{&cache, reach(cache, shared), may_take, shared}, {}, worth);
    }
  }
  return best;
}

// Whether the claim takes the matching cache itself, and not a fork of it.
bool Caches::replaces(const Claim& claim, const Match& match) const {
  const Cache& cache = *match.cache;
  if (match.usable == cache.tokens.size()) {
    return true;
  }
  const bool is_edit = match.shared + kEditedTail >= cache.prompt_size &&
                       2 * match.shared >= std::min(cache.prompt_size, claim.prefix.size());
  // Two short questions after one system prompt look like an edit too. Where a fork costs only a
  // page, both stay cached.
  return is_edit && (!ledger_ || claim.is_typed || cache.owner.lock() == claim.owner);
}

// The longest that shorten() can leave a cache which may keep `length` tokens.
std::size_t Caches::reach(const Cache& cache, std::size_t length) const {
  if (!needs_checkpoints_ || length == cache.tokens.size()) {
    return length;
  }
  const auto past = std::ranges::upper_bound(cache.checkpoints, length, {}, &Checkpoint::length);
  return past == cache.checkpoints.begin() ? 0 : std::prev(past)->length;
}

// Later choices go first: a few requests leave thousands, and few of them are ever continued.
Cache* Caches::spare(const Owner& owner) {
  const auto worth = [&](const Cache& cache) {
    return std::tuple(cache.holder != 0, !cache.tokens.empty(), is_anothers(cache, owner),
                      !cache.is_later_choice, cache.last_used);
  };
  Cache& least = *std::ranges::min_element(caches_, {}, worth);
  if (ledger_ && (least.holder != 0 || (!least.tokens.empty() && caches_.size() < kMaxCaches))) {
    const std::size_t index = runtime_->add_sequence();
    caches_.emplace_back().index = index;
    return &caches_.back();
  }
  return least.holder == 0 ? &least : nullptr;
}

// The least recently used goes first, but those of unfinished sequences and the latest go last.
Cache* Caches::next_to_evict() {
  const auto worth = [&](const Cache& cache) {
    return std::tuple(!is_evictable(cache), &cache == latest_, !cache.owner.expired(),
                      cache.last_used);
  };
  Cache& least = *std::ranges::min_element(caches_, {}, worth);
  return is_evictable(least) ? &least : nullptr;
}

void Caches::hold(Cache& cache, std::uint64_t holder) {
  cache.holder = holder;
  if (ledger_) {
    ledger_->set_busy(cache.pages, holder != 0);
  }
}

void Caches::copy(const Cache& from, Cache& to) {
  try {
    runtime_->fork(from.index, to.index);
    to.tokens = from.tokens;
    to.checkpoints = from.checkpoints;
    if (ledger_) {
      ledger_->fork(from.pages, to.pages);
    }
  } catch (...) {
    clear(to);
    throw;
  }
}

void Caches::resize(Cache& cache, std::size_t length) {
  // In this order, a failure leaves the tokens short of the runtime's, which recover() notices.
  if (ledger_) {
    ledger_->resize(cache.pages, length);
  }
  cache.tokens.resize(length);
}

void Caches::evict(Cache& cache) {
  evictions_ += cache.tokens.empty() ? 0U : 1U;
  clear(cache);
}

void Caches::clear(Cache& cache) {
  runtime_->trim(cache.index, 0);
  resize(cache, 0);
  cache.tokens.shrink_to_fit();
  cache.checkpoints.clear();
  cache.unpaged_bytes = 0;
}

}  // namespace nextok::engine
