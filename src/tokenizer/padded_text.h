#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace nextok::tokenizer {

// A buffer for a text with spare bytes after it, so that 16 bytes can be read after any place in
// the text. That saves a branch on the length of each word.
class PaddedText {
 public:
  // `write` appends the text to a string. The result is valid until the next call.
  template <class Write>
  std::string_view assign(const Write& write) {
    buffer_.clear();
    write(buffer_);
    const std::size_t size = buffer_.size();
    buffer_.append(kSpareBytes, '\0');
    return {buffer_.data(), size};
  }

 private:
  static constexpr std::size_t kSpareBytes = 16;

  std::string buffer_;
};

// 2^64 over the golden ratio. Multiplying by it hashes eight bytes into the high bits.
inline constexpr std::uint64_t kHashMultiplier = 0x9E3779B97F4A7C15;

// The first byte is the lowest.
inline std::uint64_t load_eight(const char* bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace nextok::tokenizer
