#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nextok::decoding {

// Finds one string in a stream of bytes, by Knuth, Morris and Pratt's method. The caller keeps the
// state: how many of the string's bytes the stream ends with. An empty string is never found.
class Matcher {
 public:
  Matcher() = default;
  explicit Matcher(std::string pattern);

  [[nodiscard]] std::uint32_t next(std::uint32_t matched, char byte) const {
    while (matched != 0 && (matched == pattern_.size() || pattern_[matched] != byte)) {
      matched = borders_[matched];
    }
    return matched < pattern_.size() && pattern_[matched] == byte ? matched + 1 : 0;
  }

  [[nodiscard]] bool found(std::uint32_t matched) const {
    return matched != 0 && matched == pattern_.size();
  }

  [[nodiscard]] const std::string& pattern() const { return pattern_; }

 private:
  std::string pattern_;
  std::vector<std::uint32_t> borders_;  // By prefix length: its longest end that is also a prefix.
};

}  // namespace nextok::decoding
