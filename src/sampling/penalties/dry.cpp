#include "sampling/penalties/dry.h"

#include <algorithm>
#include <string>

#include "nextok/error.h"
#include "sampling/filters/statistics.h"
#include "sampling/workspace.h"

namespace nextok::sampling {
namespace {

// Calls visit(token, length) for each token of the window but the first, with the length, up to
// `limit`, of the run before it that is also the window's end. This is Gusfield's Z algorithm, run
// backwards, so it takes linear time even where the window is one token over and over.
template <class Visit>
void for_each_repeat(std::span<const Token> window, std::size_t limit,
                     std::span<std::uint32_t> lengths, const Visit& visit) {
  const auto back = window.rbegin();
  const auto at = [&](std::size_t distance) { return back[static_cast<std::ptrdiff_t>(distance)]; };
  // Of the runs so far, the one that reaches farthest back.
  std::size_t run_start = 0;
  std::size_t run_end = 0;
  for (std::size_t start = 1; start < window.size(); ++start) {
    std::size_t length =
        start < run_end ? std::min<std::size_t>(lengths[start - run_start], run_end - start) : 0;
    if (start + length >= run_end) {
      const std::size_t most = std::min(limit, window.size() - start);
      while (length < most && at(start + length) == at(length)) {
        ++length;
      }
      run_start = start;
      run_end = start + length;
    }
    if (start < limit) {
      lengths[start] = static_cast<std::uint32_t>(length);
    }
    visit(at(start - 1), length);
  }
}

}  // namespace

void refuse_text_breakers(const SamplingSettings& settings) {
  if (settings.dry_multiplier > 0 && settings.dry_penalty_last_n != 0 &&
      !std::ranges::all_of(settings.dry_sequence_breakers,
                           [](const std::string& text) { return text.empty(); })) {
    throw SettingError(
        "dry_sequence_breakers are text, and this sampler has no vocabulary: make them empty, and "
        "give any ids in dry_breaker_tokens");
  }
}

Dry::Dry(const SamplingSettings& settings, const BreakerTable* breakers)
    : multiplier_(rounded_setting(settings.dry_multiplier)),
      base_(static_cast<float>(settings.dry_base)),
      allowed_length_(static_cast<std::size_t>(settings.dry_allowed_length)),
      window_(static_cast<std::size_t>(settings.dry_penalty_last_n)),  // -1 becomes all.
      breakers_(breakers) {
  const auto set_role = [&](Token token, Role role) {
    const auto id = static_cast<std::size_t>(token);
    if (id < kMaxVocabulary) {  // check_vocabulary() reports the others, once the size is known.
      roles_.resize(std::max(roles_.size(), id + 1));
      roles_[id] = std::max(roles_[id], role);
    }
  };
  for (const Token token : settings.dry_breaker_tokens) {
    set_role(token, Role::whole);
    largest_id_ = std::max(largest_id_, token);
  }
  if (breakers != nullptr) {
    for (const Token token : breakers->singles()) {
      set_role(token, Role::whole);
    }
    for (const BreakerTable::Head& head : breakers->heads()) {
      set_role(head.token, Role::head);
    }
  }
}

bool Dry::find_penalties(std::span<const Token> history, Workspace& space) const {
  const std::span<const Token> window = history.last(std::min(history.size(), window_));
  const std::size_t limit = std::min(tokens_since_breaker(window), kLongestRepeat);
  if (limit < allowed_length_) {
    return false;
  }
  space.dry_blocks.reset();
  std::size_t last_length = allowed_length_;
  float penalty = multiplier_;
  for_each_repeat(window, limit, space.repeat_lengths, [&](Token token, std::size_t length) {
    if (length < allowed_length_ || role_of(token) == Role::whole) {
      return;
    }
    if (length != last_length) {
      last_length = length;
      penalty = dry_penalty(multiplier_, base_, length - allowed_length_);
    }
    const auto id = static_cast<std::size_t>(token);
    if (!space.dry_blocks[id / kBlock]) {
      space.dry_blocks[id / kBlock] = true;
      std::fill_n(&space.dry_bias[id - id % kBlock], kBlock, 0.0F);
    }
    space.dry_bias[id] = std::min(space.dry_bias[id], -penalty);
  });
  return space.dry_blocks.any();
}

Dry::Role Dry::role_of(Token token) const {
  const auto id = static_cast<std::size_t>(token);
  return id < roles_.size() ? roles_[id] : Role::none;
}

// After the breaker that starts last; of several that start there, the longest.
std::size_t Dry::tokens_since_breaker(std::span<const Token> window) const {
  for (std::size_t size = 1; size <= window.size() && !roles_.empty(); ++size) {
    const std::span<const Token> end = window.last(size);
    const Role role = role_of(end.front());
    if (role == Role::none) {
      continue;
    }
    const std::size_t longest = std::max<std::size_t>(
        role == Role::whole ? 1 : 0, breakers_ != nullptr ? breakers_->longest_match(end) : 0);
    if (longest != 0) {
      return size - longest;
    }
  }
  return window.size();
}

}  // namespace nextok::sampling
