#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace nextok::decoding {

// Passes on whole characters. Each longest run of bytes that starts a character but does not finish
// it, and each stray byte, becomes one U+FFFD, as the Unicode standard recommends.
class Utf8Decoder {
 public:
  void push(std::string_view bytes, std::string& out);
  void flush(std::string& out);

  // How many bytes of an unfinished character are held.
  [[nodiscard]] std::size_t held() const { return size_; }

 private:
  void start(std::uint8_t byte, std::string& out);

  std::array<char, 4> bytes_ = {};
  std::size_t size_ = 0;
  std::size_t length_ = 0;
  std::uint8_t lowest_next_ = 0;
  std::uint8_t highest_next_ = 0;
};

std::string to_utf8(std::string_view bytes);

// How many bytes of an unfinished character these end with.
std::size_t unfinished_bytes(std::string_view bytes);

inline bool is_utf8(std::string_view bytes) { return to_utf8(bytes) == bytes; }

}  // namespace nextok::decoding
