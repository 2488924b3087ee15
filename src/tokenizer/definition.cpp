#include "tokenizer/definition.h"

#include <array>
#include <charconv>

namespace nextok::tokenizer {
namespace {

// The byte that each character of the byte-level alphabet stands for, or -1. Visible Latin-1 bytes
// stand for themselves, and the other 68 take the code points from U+0100 on.
constexpr auto kByteOfCharacter = [] {
  std::array<std::int16_t, 0x100 + 68> bytes = {};
  bytes.fill(-1);
  std::size_t spare = 0x100;
  for (std::size_t byte = 0; byte < 0x100; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[is_visible ? byte : spare++] = static_cast<std::int16_t>(byte);
  }
  return bytes;
}();

bool append_byte_level(std::string_view spelling, std::string& out) {
  const std::size_t start = out.size();
  for (std::size_t at = 0; at < spelling.size(); ++at) {
    std::size_t code = static_cast<std::uint8_t>(spelling[at]);
    if (code >= 0xC2 && at + 1 < spelling.size() && (spelling[at + 1] & 0xC0) == 0x80) {
      code = (code - 0xC0) << 6U | (spelling[++at] & 0x3FU);
    } else if (code >= 0x80) {
      code = kByteOfCharacter.size();
    }
    if (code >= kByteOfCharacter.size() || kByteOfCharacter[code] < 0) {
      out.resize(start);
      out += spelling;
      return false;
    }
    out += static_cast<char>(kByteOfCharacter[code]);
  }
  return true;
}

}  // namespace

void append_unescaped(std::string_view text, std::string& out) {
  for (std::size_t at = text.find(kMetaspace); at != std::string_view::npos;
       at = text.find(kMetaspace)) {
    out.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + kMetaspace.size());
  }
  out += text;
}

bool append_bytes(Alphabet alphabet, std::string_view spelling, std::string& out) {
  if (alphabet == Alphabet::byte_level) {
    return append_byte_level(spelling, out);
  }
  append_unescaped(spelling, out);
  return spelling.find(' ') == std::string_view::npos;
}

std::optional<char> byte_named(std::string_view spelling) {
  std::uint8_t value = 0;
  const bool is_byte = spelling.size() == 6 && spelling.starts_with("<0x") && spelling[5] == '>' &&
                       std::from_chars(&spelling[3], &spelling[5], value, 16).ptr == &spelling[5];
  return is_byte ? std::optional(static_cast<char>(value)) : std::nullopt;
}

}  // namespace nextok::tokenizer
