#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace nextok::decoding {

// Finds one string in a stream of bytes, by Knuth, Morris and Pratt's method. The caller keeps the
// state: how many of the string's bytes the stream ends with. An empty string is never found.
class Matcher {
 public:
  Matcher() = default;
  explicit Matcher(std::string pattern)
      : pattern_(std::move(pattern)), borders_(pattern_.size() + 1) {
    for (std::size_t length = 2; length <= pattern_.size(); ++length) {
      borders_[length] = next(borders_[length - 1], pattern_[length - 1]);
    }
  }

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
  std::vector<std::uint32_t> borders_;  // KMP's failure function, by prefix length.
};

}  // namespace nextok::decoding
