#pragma once

// Small states for following a text byte by byte. Parsers and constraints both use them.

#include <compare>
#include <cstdint>
#include <string_view>

namespace nextok::chat {

constexpr bool is_space(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

// Matches one of a list of fixed texts, in which those with a common prefix are adjacent.
struct LiteralMatch {
  std::uint32_t index = 0;    // Of the first text that starts with the bytes so far.
  std::uint32_t matched = 0;  // How many bytes that is.

  // False if no text goes on with this byte.
  template <class Texts>
  bool take(const Texts& texts, char byte) {
    const std::string_view so_far = std::string_view(texts[index]).substr(0, matched);
    for (std::uint32_t next = index; next < texts.size(); ++next) {
      const std::string_view text = texts[next];
      if (!text.starts_with(so_far)) {
        break;
      }
      if (text.size() > matched && text[matched] == byte) {
        index = next;
        ++matched;
        return true;
      }
    }
    return false;
  }

  template <class Texts>
  [[nodiscard]] bool is_complete(const Texts& texts) const {
    return matched == texts[index].size();
  }

  auto operator<=>(const LiteralMatch&) const = default;
};

// Follows the brackets and strings of JSON, to find where a value ends.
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
