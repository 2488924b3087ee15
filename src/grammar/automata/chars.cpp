#include "grammar/automata/chars.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/utf8.h"

namespace nextok::grammar {

CharSet normalised(CharSet set) {
  std::ranges::sort(set);
  CharSet merged;
  for (const Range valid : {Range{0, 0xD7FF}, Range{0xE000, base::kMaxCodePoint}}) {
    for (const Range range : set) {
      const Range part = {std::max(range.first, valid.first), std::min(range.last, valid.last)};
      if (part.first > part.last) {
        continue;
      }
      if (!merged.empty() && part.first <= merged.back().last + 1) {
        merged.back().last = std::max(merged.back().last, part.last);
      } else {
        merged.push_back(part);
      }
    }
  }
  return merged;
}

CharSet complement(const CharSet& set) {
  CharSet others;
  char32_t next = 0;
  for (const Range range : set) {
    if (range.first > next) {
      others.push_back({next, range.first - 1});
    }
    next = range.last + 1;
  }
  others.push_back({next, base::kMaxCodePoint});
  return normalised(others);
}

CharSet without(const CharSet& set, const CharSet& others) {
  CharSet outside = complement(set);
  outside.insert(outside.end(), others.begin(), others.end());
  return complement(normalised(outside));
}

bool overlaps(const CharSet& set, Range range) {
  const auto found = std::ranges::lower_bound(set, range.first, {}, &Range::last);
  return range.first <= range.last && found != set.end() && found->first <= range.last;
}

std::optional<char32_t> take_hex(std::string_view& text, std::size_t digits) {
  const std::string_view own = text.substr(0, digits);
  std::uint32_t value = 0;
  const char* end = std::from_chars(own.data(), own.data() + own.size(), value, 16).ptr;
  if (std::cmp_not_equal(end - own.data(), digits) || value > base::kMaxCodePoint) {
    return std::nullopt;
  }
  text.remove_prefix(digits);
  return value;
}

std::optional<std::size_t> take_count(std::string_view& text) {
  constexpr std::size_t kSaturated = 100'000'000;
  std::optional<std::size_t> count;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) {
    count = std::min(count.value_or(0) * 10 + static_cast<std::size_t>(text[0] - '0'), kSaturated);
  }
  return count;
}

Count intersection(Count one, Count other) {
  return {std::max(one.min, other.min), one.limit() < other.limit() ? one.max : other.max};
}

std::vector<Count> complement(Count count) {
  std::vector<Count> outside;
  if (count.min != 0) {
    outside.push_back({0, count.min - 1});
  }
  if (count.max) {
    outside.push_back({*count.max + 1});
  }
  return outside;
}

std::optional<Count> take_quantifier(std::string_view& text) {
  for (const auto& [sign, count] :
       {std::pair("*", Count{0}), std::pair("+", Count{1}), std::pair("?", Count{0, 1})}) {
    if (take_prefix(text, sign)) {
      return count;
    }
  }
  std::string_view rest = text;
  const auto take = [&](std::string_view sign) {
    const bool found = take_prefix(rest, sign);
    while (found && sign != "}" && take_prefix(rest, " ")) {
    }
    return found;
  };
  const std::optional<std::size_t> min = take("{") ? take_count(rest) : std::nullopt;
  const std::optional<std::size_t> max = take(" ,") || take(",") ? take_count(rest) : min;
  if (!min || !(take_prefix(rest, " }") || take("}"))) {
    return std::nullopt;
  }
  text = rest;
  return Count{*min, max};
}

}  // namespace nextok::grammar
