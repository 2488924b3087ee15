#include "sampling/penalties/dry.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/check_settings.h"
#include "nextok/error.h"
#include "sampling/filters/statistics.h"
#include "sampling/row/workspace.h"

namespace nextok::sampling {
namespace {

BreakerTable::Parts split_breakers(const TokenSequences& sequences) {
  BreakerTable::Parts parts;
  for (const std::vector<Token>& sequence : sequences) {
    if (sequence.empty()) {
      throw SettingError("dry_sequence_breakers",
                         "dry_sequence_breakers has a sequence of no tokens");
    }
    base::check_not_negative("dry_sequence_breakers", sequence);
    if (sequence.size() == 1) {
      parts.singles.push_back(sequence.front());
      continue;
    }
    const auto index = static_cast<std::uint32_t>(parts.tails.size());
    parts.heads.push_back({.token = sequence.front(), .group = index});
    parts.groups.emplace_back(1, index);
    parts.tails.emplace_back(sequence.begin() + 1, sequence.end());
  }
  return parts;
}

// Calls visit(token, length) for each token of the window but the first. `length`, up to `limit`,
// is how many of the tokens just before it match the end of the window. This is Gusfield's Z
// algorithm, run backwards, so it takes linear time even where the window is one token over and
// over.
template <class Visit>
void for_each_repeat(std::span<const Token> window, std::size_t limit,
                     std::span<std::uint32_t> lengths, const Visit& visit) {
  const auto back = window.rbegin();
  const auto at = [&](std::size_t distance) { return back[static_cast<std::ptrdiff_t>(distance)]; };
  // The match that reaches farthest back so far.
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

BreakerTable::BreakerTable(Parts parts) : parts_(std::move(parts)) {
  std::ranges::sort(parts_.heads);
  const auto see = [this](Token token) { largest_id_ = std::max(largest_id_, token); };
  std::ranges::for_each(parts_.singles, see);
  std::ranges::for_each(parts_.heads, see, &Head::token);
  for (const std::vector<Token>& tail : parts_.tails) {
    std::ranges::for_each(tail, see);
  }
}

BreakerTable::BreakerTable(TokenSequences sequences) : BreakerTable(split_breakers(sequences)) {
  std::call_once(listed_, [&] { sequences_ = std::move(sequences); });
}

std::size_t BreakerTable::longest_match(std::span<const Token> tokens) const {
  const std::span<const Token> rest = tokens.subspan(1);
  std::size_t longest = 0;
  for (const Head& head :
       std::ranges::equal_range(parts_.heads, tokens.front(), {}, &Head::token)) {
    for (const std::uint32_t index : parts_.groups[head.group]) {
      const std::vector<Token>& tail = parts_.tails[index];
      if (std::ranges::mismatch(tail, rest).in1 == tail.end()) {
        longest = std::max(longest, 1 + tail.size());
      }
    }
  }
  return longest;
}

const TokenSequences& BreakerTable::sequences() const {
  std::call_once(listed_, [this] {
    TokenSequences all;
    for (const Token token : parts_.singles) {
      all.emplace_back(1, token);
    }
    for (const Head& head : parts_.heads) {
      for (const std::uint32_t index : parts_.groups[head.group]) {
        std::vector<Token>& sequence = all.emplace_back(parts_.tails[index]);
        sequence.insert(sequence.begin(), head.token);
      }
    }
    sequences_ = std::move(all);
  });
  return sequences_;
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

bool Dry::find_penalties(std::span<const Token> history, Workspace& workspace) const {
  const std::span<const Token> window = history.last(std::min(history.size(), window_));
  const std::size_t limit = std::min(tokens_since_breaker(window), kMaxRepeatLength);
  if (limit < allowed_length_) {
    return false;
  }
  workspace.dry_blocks.reset();
  std::size_t last_length = allowed_length_;
  float penalty = multiplier_;
  for_each_repeat(window, limit, workspace.repeat_lengths, [&](Token token, std::size_t length) {
    if (length < allowed_length_ || role_of(token) == Role::whole) {
      return;
    }
    if (length != last_length) {
      last_length = length;
      penalty = dry_penalty(multiplier_, base_, length - allowed_length_);
    }
    const auto id = static_cast<std::size_t>(token);
    if (!workspace.dry_blocks[id / kBlock]) {
      workspace.dry_blocks[id / kBlock] = true;
      std::fill_n(&workspace.dry_bias[id - id % kBlock], kBlock, 0.0F);
    }
    workspace.dry_bias[id] = std::min(workspace.dry_bias[id], -penalty);
  });
  return workspace.dry_blocks.any();
}

Dry::Role Dry::role_of(Token token) const {
  const auto id = static_cast<std::size_t>(token);
  return id < roles_.size() ? roles_[id] : Role::none;
}

// Counts the tokens after the breaker that starts last. If several start there, the longest counts.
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
