#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// UTF-8 for every layer. It needs no library, because the core decodes the bytes of tokens.
namespace nextok::base {

inline constexpr char32_t kMaxCodePoint = 0x10FFFF;

// Whether UTF-8 can encode the code point, which rules out surrogates.
constexpr bool is_scalar_value(char32_t code) {
  return code < 0xD800 || (code > 0xDFFF && code <= kMaxCodePoint);
}

constexpr bool is_continuation(char byte) {
  return (static_cast<std::uint8_t>(byte) & 0xC0U) == 0x80;
}

inline void append_utf8(std::string& out, char32_t code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  unsigned more = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  out += static_cast<char>(0xFF80U >> more | code >> (6 * more));
  while (more-- > 0) {
    out += static_cast<char>(0x80U | (code >> (6 * more) & 0x3FU));
  }
}

// The start of the character that holds the byte at `at`.
inline std::size_t char_start(std::string_view text, std::size_t at) {
  for (int back = 0; back < 3 && at != 0 && is_continuation(text[at]); ++back) {
    --at;
  }
  return at;
}

// The first start of a character at or after `at`, or the end of the text.
inline std::size_t next_char_start(std::string_view text, std::size_t at) {
  for (int ahead = 0; ahead < 3 && at < text.size() && is_continuation(text[at]); ++ahead) {
    ++at;
  }
  return at;
}

// Reads the character of valid UTF-8 that starts at `at`, and moves past it.
inline char32_t read_next(std::string_view text, std::size_t& at) {
  char32_t code = static_cast<std::uint8_t>(text[at++]);
  if (code < 0x80) {
    return code;
  }
  unsigned more = 1U + (code >= 0xE0 ? 1U : 0U) + (code >= 0xF0 ? 1U : 0U);
  for (code &= 0x3FU >> more; more != 0 && at < text.size(); --more) {
    code = code << 6U | (static_cast<std::uint8_t>(text[at++]) & 0x3FU);
  }
  return code;
}

// Reads the character of valid UTF-8 that ends at `at`, and moves to its start.
inline char32_t read_previous(std::string_view text, std::size_t& at) {
  at = char_start(text, at - 1);
  std::size_t start = at;
  return read_next(text, start);
}

// Removes the first character of valid UTF-8 and returns it. An empty text gives 0.
inline char32_t take_char(std::string_view& text) {
  std::size_t size = 0;
  const char32_t code = text.empty() ? 0 : read_next(text, size);
  text.remove_prefix(size);
  return code;
}

// A character that arrives one byte at a time. This is the one definition of valid UTF-8.
struct PartialChar {
  char32_t value = 0;
  std::uint8_t missing = 0;  // Bytes still to come. With none, `value` is the character.
  std::uint8_t length = 0;

  // Returns false if no character goes on with this byte. The state is then of no further use.
  bool take(char byte) {
    const auto bits = static_cast<std::uint8_t>(byte);
    if (missing == 0 && bits < 0x80) {
      *this = {.value = bits, .length = 1};
      return true;
    }
    const auto ones = static_cast<std::uint8_t>(std::countl_one(bits));
    if (missing != 0 ? ones != 1 : ones == 1 || ones > 4) {
      return false;
    }
    if (missing != 0) {
      value = value << 6U | (bits & 0x3FU);
    } else {
      *this = {.value = bits & (0x7FU >> ones), .missing = ones, .length = ones};
    }
    --missing;
    return lowest() <= highest() && is_scalar_value(lowest());
  }

  // The range of code points that it may still become. Overlong forms are left out.
  [[nodiscard]] char32_t lowest() const {
    constexpr std::array<char32_t, 5> kMinByLength = {0, 0, 0x80, 0x800, 0x10000};
    return std::max<char32_t>(value << (6U * missing), kMinByLength[length]);
  }
  [[nodiscard]] char32_t highest() const { return ((value + 1) << (6U * missing)) - 1; }

  auto operator<=>(const PartialChar&) const = default;
};

// The size of the longest prefix that is whole, valid characters.
inline std::size_t valid_utf8_size(std::string_view bytes) {
  std::size_t size = 0;
  PartialChar partial;
  for (std::size_t at = 0; at < bytes.size();) {
    std::uint64_t eight = ~std::uint64_t{0};
    if (at == size && bytes.size() - at >= sizeof eight) {
      std::memcpy(&eight, &bytes[at], sizeof eight);
    }
    if ((eight & 0x8080808080808080) == 0) {
      at += sizeof eight;  // They are all ASCII.
    } else if (!partial.take(bytes[at++])) {
      break;
    }
    size = partial.missing == 0 ? at : size;
  }
  return size;
}

inline bool is_utf8(std::string_view bytes) { return valid_utf8_size(bytes) == bytes.size(); }

// Turns a stream of any bytes into valid UTF-8. Each stray byte, and each character that is begun
// but not finished, becomes one U+FFFD, as the Unicode standard recommends.
class Utf8Decoder {
 public:
  void push(std::string_view bytes, std::string& out) {
    for (const char byte : bytes) {
      if (!take(byte, out) && (!flush(out) || !take(byte, out))) {
        out += kReplacement;
      }
    }
  }

  // Ends the stream. Returns whether that cut a character short.
  bool flush(std::string& out) {
    const bool is_cut = held() != 0;
    if (is_cut) {
      out += kReplacement;
      partial_ = {};
    }
    return is_cut;
  }

  // How many bytes of an unfinished character are held back.
  [[nodiscard]] std::size_t held() const {
    return partial_.missing == 0 ? 0 : std::size_t{partial_.length} - partial_.missing;
  }

 private:
  static constexpr std::string_view kReplacement = "\uFFFD";

  bool take(char byte, std::string& out) {
    PartialChar next = partial_;
    if (!next.take(byte)) {
      return false;
    }
    partial_ = next;
    if (next.missing == 0) {
      append_utf8(out, next.value);
    }
    return true;
  }

  PartialChar partial_;
};

// The bytes, with U+FFFD in place of whatever is not UTF-8.
inline std::string to_utf8(std::string_view bytes) {
  std::string text;
  Utf8Decoder decoder;
  decoder.push(bytes, text);
  decoder.flush(text);
  return text;
}

// How many bytes at the end are the start of an unfinished character.
inline std::size_t unfinished_bytes(std::string_view bytes) {
  const std::string_view last =
      bytes.substr(bytes.empty() ? 0 : char_start(bytes, bytes.size() - 1));
  PartialChar partial;
  const bool is_valid = std::ranges::all_of(last, [&](char byte) { return partial.take(byte); });
  return is_valid && partial.missing != 0 ? last.size() : 0;
}

}  // namespace nextok::base
