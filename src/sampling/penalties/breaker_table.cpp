#include "sampling/penalties/breaker_table.h"

#include <algorithm>
#include <utility>

#include "base/check_settings.h"
#include "nextok/error.h"

namespace nextok::sampling {
namespace {

BreakerTable::Parts split_breakers(const TokenSequences& sequences) {
  BreakerTable::Parts parts;
  for (const std::vector<Token>& sequence : sequences) {
    if (sequence.empty()) {
      throw SettingError("dry_sequence_breakers has a sequence of no tokens");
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

}  // namespace nextok::sampling
