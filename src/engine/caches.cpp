#include "engine/caches.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "nextok/error.h"

namespace nextok::engine {
namespace {

// A prompt that parts from a cached one within this many tokens of its end is an edit of it, such
// as a keystroke, and takes its place. Any other leaves the old one cached.
constexpr std::size_t kEditedTail = 16;
// Copying this many cached tokens is taken to cost as much as evaluating one.
constexpr std::size_t kCopiesPerToken = 128;

std::size_t shared_length(std::span<const Token> left, std::span<const Token> right) {
  return static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
}

bool is_anothers(const Cache& cache, const Owner& owner) {
  const Owner current = cache.owner.lock();
  return current != nullptr && current != owner;
}

Cache* hand_over(Cache& cache, const Claim& claim) {
  cache.holder = claim.holder;
  cache.owner = claim.owner;
  cache.prompt_size = claim.prompt_size;
  return &cache;
}

}  // namespace

Owner new_owner() { return std::make_shared<char>(); }

Caches::Caches(runtime::Runtime& runtime, std::size_t most_checkpoints)
    : runtime_(&runtime),
      needs_checkpoints_(runtime.needs_checkpoints()),
      most_checkpoints_(most_checkpoints),
      caches_(runtime.sequences()) {
  for (std::size_t index = 0; index < caches_.size(); ++index) {
    caches_[index].index = index;
  }
}

Cache* Caches::held_by(std::uint64_t holder) {
  const auto found = std::ranges::find(caches_, holder, &Cache::holder);
  return found == caches_.end() ? nullptr : &*found;
}

Cache* Caches::acquire(const Claim& claim) {
  Cache* target = spare(claim.owner);
  if (target == nullptr) {
    return nullptr;
  }
  Cache* source = target;
  std::tuple<std::size_t, bool, std::size_t> best;
  for (Cache& cache : caches_) {
    const std::size_t shared = shared_length(cache.tokens, claim.prefix);
    const std::tuple worth(reach(cache, shared),
                           cache.holder == 0 && !is_anothers(cache, claim.owner), shared);
    if (worth > best) {
      best = worth;
      source = &cache;
    }
  }
  const auto [usable, may_take, shared] = best;
  const bool is_edit = shared != 0 && shared + kEditedTail >= source->prompt_size &&
                       2 * shared >= std::min(source->prompt_size, claim.prefix.size());
  if (may_take && (is_edit || is_anothers(*target, claim.owner))) {
    target = source;
  }
  if (target != source) {
    evictions_ += target->tokens.empty() ? 0U : 1U;
    clear(*target);
    if (usable != 0 && usable * kCopiesPerToken >= source->tokens.size()) {
      copy(*source, *target);
    }
  }
  shorten(*target, std::min(usable, target->tokens.size()));
  return hand_over(*target, claim);
}

Cache* Caches::acquire_spare(const Claim& claim) {
  Cache* cache = spare(claim.owner);
  if (cache != nullptr) {
    cache->holder = claim.holder;
  }
  return cache;
}

void Caches::release(Cache& cache) {
  cache.holder = 0;
  cache.last_used = ++clock_;
  cache.idle_bytes = runtime_->cache_bytes(cache.index);
  for (const Checkpoint& checkpoint : cache.checkpoints) {
    cache.idle_bytes += checkpoint.state->size();
  }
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
    cache.tokens.resize(kept);
  } catch (const Error&) {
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
  const std::size_t first = last - std::min(last, most_checkpoints_) + 1;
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
  if (!before_drafts && !kept.empty() && kept.size() >= most_checkpoints_) {
    kept.erase(kept.begin());
  }
  kept.push_back(
      {.length = cache.tokens.size(),
       .state = std::make_shared<std::vector<std::byte>>(runtime_->checkpoint(cache.index)),
       .before_drafts = before_drafts});
}

void Caches::load(Cache& cache, std::span<const std::byte> saved, std::span<const Token> tokens,
                  std::vector<Checkpoint> checkpoints) {
  runtime_->load(cache.index, saved);
  if (runtime_->length(cache.index) != tokens.size()) {
    clear(cache);
    throw InputError("its cache does not hold its tokens");
  }
  cache.tokens.assign(tokens.begin(), tokens.end());
  cache.checkpoints = std::move(checkpoints);
}

void Caches::evict(std::size_t budget) {
  while (idle_bytes() > budget) {
    Cache* oldest = nullptr;
    for (Cache& cache : caches_) {
      // Without its cache, a sequence that is between two tokens would start over for each.
      const bool between_tokens = cache.last_used == clock_ && !cache.owner.expired();
      if (cache.holder == 0 && !cache.tokens.empty() && !between_tokens &&
          (oldest == nullptr || cache.last_used < oldest->last_used)) {
        oldest = &cache;
      }
    }
    if (oldest == nullptr) {
      return;
    }
    clear(*oldest);
    ++evictions_;
  }
}

std::size_t Caches::idle_bytes() const {
  std::size_t bytes = 0;
  for (const Cache& cache : caches_) {
    bytes += cache.holder == 0 ? cache.idle_bytes : 0;
  }
  return bytes;
}

// The longest that shorten() can leave a cache which may keep `length` tokens.
std::size_t Caches::reach(const Cache& cache, std::size_t length) const {
  if (!needs_checkpoints_ || length == cache.tokens.size()) {
    return length;
  }
  const auto past = std::ranges::upper_bound(cache.checkpoints, length, {}, &Checkpoint::length);
  return past == cache.checkpoints.begin() ? 0 : std::prev(past)->length;
}

Cache* Caches::spare(const Owner& owner) {
  const auto worth = [&](const Cache& cache) {
    return std::tuple(cache.holder != 0, !cache.tokens.empty(), is_anothers(cache, owner),
                      cache.last_used);
  };
  Cache& least = *std::ranges::min_element(caches_, {}, worth);
  return least.holder == 0 ? &least : nullptr;
}

void Caches::copy(const Cache& from, Cache& to) {
  runtime_->fork(from.index, to.index);
  to.tokens = from.tokens;
  to.checkpoints = from.checkpoints;
}

void Caches::clear(Cache& cache) {
  runtime_->trim(cache.index, 0);
  cache.tokens.clear();
  cache.checkpoints.clear();
  cache.idle_bytes = 0;
}

}  // namespace nextok::engine
