#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace nextok::grammar {

inline constexpr char32_t kLastChar = 0x10FFFF;

struct Range {
  char32_t first = 0;
  char32_t last = 0;

  auto operator<=>(const Range&) const = default;
};

using CharSet = std::vector<Range>;

// Sorted and merged, and with no surrogates, which UTF-8 cannot spell. The others take such sets.
CharSet normalised(CharSet set);
CharSet complement(const CharSet& set);
CharSet without(const CharSet& set, const CharSet& others);
bool overlaps(const CharSet& set, Range range);

// Reads UTF-8 a byte at a time.
struct PartialChar {
  char32_t value = 0;
  std::uint8_t missing = 0;  // Bytes. With none, `value` is the character.
  std::uint8_t length = 0;

  // False if the byte cannot come next in UTF-8.
  bool take(char byte);
  // What it may still become. Overlong spellings are left out.
  [[nodiscard]] Range candidates() const;

  auto operator<=>(const PartialChar&) const = default;
};

// Takes the first character off valid UTF-8.
char32_t take_char(std::string_view& text);

// Takes so many hexadecimal digits off a text.
std::optional<char32_t> take_hex(std::string_view& text, std::size_t digits);

// Takes decimal digits off a text. A number too large for any limit here saturates.
std::optional<std::size_t> take_count(std::string_view& text);

inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

}  // namespace nextok::grammar
