#include "grammar/rules/chars.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

namespace nextok::grammar {

CharSet normalised(CharSet set) {
  std::ranges::sort(set);
  CharSet merged;
  for (const Range valid : {Range{0, 0xD7FF}, Range{0xE000, kLastChar}}) {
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
  others.push_back({next, kLastChar});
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

bool PartialChar::take(char byte) {
  const auto bits = static_cast<std::uint8_t>(byte);
  const auto ones = static_cast<std::uint8_t>(std::countl_one(bits));
  if (missing != 0) {
    value = value << 6U | (bits & 0x3FU);
    --missing;
    return ones == 1;
  }
  value = bits & (0x7FU >> ones);
  length = std::max<std::uint8_t>(ones, 1);
  missing = length - 1;
  return ones != 1 && ones <= 4;
}

Range PartialChar::candidates() const {
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned open_bits = 6U * missing;
  return {std::max<char32_t>(value << open_bits, kLeast.at(length)),
          ((value + 1) << open_bits) - 1};
}

char32_t take_char(std::string_view& text) {
  PartialChar read;
  while (!text.empty()) {
    read.take(text.front());
    text.remove_prefix(1);
    if (read.missing == 0) {
      break;
    }
  }
  return read.value;
}

std::optional<char32_t> take_hex(std::string_view& text, std::size_t digits) {
  const std::string_view own = text.substr(0, digits);
  std::uint32_t value = 0;
  const char* end = std::from_chars(own.data(), own.data() + own.size(), value, 16).ptr;
  if (std::cmp_not_equal(end - own.data(), digits) || value > kLastChar) {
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

}  // namespace nextok::grammar
