#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace nextok::decoding {

// Unicode's mandatory breaks.
inline constexpr std::array<std::string_view, 7> kLineBreaks = {"\n",     "\r",     "\v",    "\f",
                                                                "\u0085", "\u2028", "\u2029"};

inline bool starts_with_line_break(std::string_view bytes) {
  return std::ranges::any_of(
      kLineBreaks, [&](std::string_view line_break) { return bytes.starts_with(line_break); });
}

inline bool has_line_break(std::string_view bytes) {
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    if ((byte <= '\r' || byte == 0xC2 || byte == 0xE2) && starts_with_line_break(bytes.substr(i))) {
      return true;
    }
  }
  return false;
}

// The white space that may set reasoning or a tool call apart from the answer.
constexpr bool is_gap_byte(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

// By Unicode's White_Space property.
inline bool starts_with_space(std::string_view bytes) {
  constexpr std::array<std::string_view, 7> kSpaces = {" ",      "\t",     "\u00A0", "\u1680",
                                                       "\u202F", "\u205F", "\u3000"};
  const std::string_view first = bytes.substr(0, 3);
  return std::ranges::any_of(kSpaces,
                             [&](std::string_view space) { return bytes.starts_with(space); }) ||
         (first >= "\u2000" && first <= "\u200A") || starts_with_line_break(bytes);
}

}  // namespace nextok::decoding
