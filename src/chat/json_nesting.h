#pragma once

#include <compare>
#include <cstdint>

namespace nextok::chat {

// Follows the brackets and strings of JSON byte by byte, to find where a value ends.
struct JsonNesting {
  std::uint32_t depth = 0;
  bool in_string = false;
  bool escaped = false;

  void take(char byte) {
    if (escaped) {
      escaped = false;
    } else if (in_string) {
      escaped = byte == '\\';
      in_string = byte != '"';
    } else if (byte == '"') {
      in_string = true;
    } else if (byte == '{' || byte == '[') {
      ++depth;
    } else if ((byte == '}' || byte == ']') && depth != 0) {
      --depth;
    }
  }

  auto operator<=>(const JsonNesting&) const = default;
};

}  // namespace nextok::chat
