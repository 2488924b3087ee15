#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace nextok::grammar {

struct Range {
  char32_t first = 0;
  char32_t last = 0;

  auto operator<=>(const Range&) const = default;
};

using CharSet = std::vector<Range>;

// Sorts and merges the ranges, and drops surrogates, which UTF-8 cannot encode. The next three
// functions take only such sets.
CharSet normalised(CharSet set);
CharSet complement(const CharSet& set);
CharSet without(const CharSet& set, const CharSet& others);
bool overlaps(const CharSet& set, Range range);

// Removes so many hexadecimal digits from the start of a text, and returns their value.
std::optional<char32_t> take_hex(std::string_view& text, std::size_t digits);

// The same for all leading decimal digits. A number too large for any limit here saturates.
std::optional<std::size_t> take_count(std::string_view& text);

// Bounds on a number of repetitions, items or characters.
struct Count {
  std::size_t min = 0;
  std::optional<std::size_t> max = {};

  [[nodiscard]] bool contains(std::size_t size) const { return size >= min && size <= limit(); }
  [[nodiscard]] bool is_empty() const { return min > limit(); }
  [[nodiscard]] std::size_t limit() const { return max.value_or(SIZE_MAX); }

  auto operator<=>(const Count&) const = default;
};

Count intersection(Count one, Count other);
// The counts below and above these bounds: up to two ranges.
std::vector<Count> complement(Count count);

// Removes `*`, `+`, `?` or a count in braces from the start of a text, if it has one there.
std::optional<Count> take_quantifier(std::string_view& text);

template <class Value>
void sort_unique(std::vector<Value>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

}  // namespace nextok::grammar
