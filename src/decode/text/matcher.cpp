#include "decode/text/matcher.h"

#include <cstddef>
#include <utility>

namespace nextok::decoding {

Matcher::Matcher(std::string pattern)
    : pattern_(std::move(pattern)), borders_(pattern_.size() + 1) {
  for (std::size_t length = 2; length <= pattern_.size(); ++length) {
    borders_[length] = next(borders_[length - 1], pattern_[length - 1]);
  }
}

}  // namespace nextok::decoding
