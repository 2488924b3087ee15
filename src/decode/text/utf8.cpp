#include "decode/text/utf8.h"

namespace nextok::decoding {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
constexpr std::uint8_t kLowestTail = 0x80;
constexpr std::uint8_t kHighestTail = 0xBF;

}  // namespace

void Utf8Decoder::push(std::string_view bytes, std::string& out) {
  for (const char character : bytes) {
    const auto byte = static_cast<std::uint8_t>(character);
    if (size_ == 0 || byte < lowest_next_ || byte > highest_next_) {
      flush(out);
      start(byte, out);
      continue;
    }
    bytes_[size_++] = character;
    lowest_next_ = kLowestTail;
    highest_next_ = kHighestTail;
    if (size_ == length_) {
      out.append(bytes_.data(), size_);
      size_ = 0;
    }
  }
}

void Utf8Decoder::flush(std::string& out) {
  if (size_ != 0) {
    out += kReplacement;
    size_ = 0;
  }
}

void Utf8Decoder::start(std::uint8_t byte, std::string& out) {
  if (byte < 0x80) {
    out += static_cast<char>(byte);
    return;
  }
  if (byte < 0xC2 || byte > 0xF4) {
    out += kReplacement;
    return;
  }
  bytes_[0] = static_cast<char>(byte);
  size_ = 1;
  length_ = 2U + (byte >= 0xE0 ? 1U : 0U) + (byte >= 0xF0 ? 1U : 0U);
  lowest_next_ = kLowestTail;
  highest_next_ = kHighestTail;
  // The second byte rules out overlong forms, surrogates and code points above U+10FFFF.
  switch (byte) {
    case 0xE0:
      lowest_next_ = 0xA0;
      break;
    case 0xED:
      highest_next_ = 0x9F;
      break;
    case 0xF0:
      lowest_next_ = 0x90;
      break;
    case 0xF4:
      highest_next_ = 0x8F;
      break;
    default:
      break;
  }
}

std::string to_utf8(std::string_view bytes) {
  std::string text;
  Utf8Decoder decoder;
  decoder.push(bytes, text);
  decoder.flush(text);
  return text;
}

std::size_t unfinished_bytes(std::string_view bytes) {
  std::string text;
  Utf8Decoder decoder;
  decoder.push(bytes, text);
  return decoder.held();
}

}  // namespace nextok::decoding
