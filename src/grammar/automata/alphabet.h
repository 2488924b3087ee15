#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/utf8.h"
#include "grammar/automata/chars.h"

namespace nextok::grammar {

// Splits the characters into classes. A class is a range that none of the given sets tells apart,
// so any one of its characters can stand for the others.
class Alphabet {
 public:
  explicit Alphabet(std::span<const CharSet> sets) {
    for (const CharSet& set : sets) {
      for (const Range range : set) {
        starts_.insert(starts_.end(), {range.first, range.last + 1});
      }
    }
    finish();
  }

  Alphabet(const Alphabet& one, const Alphabet& other) : starts_(one.starts_) {
    starts_.insert(starts_.end(), other.starts_.begin(), other.starts_.end());
    finish();
  }

  [[nodiscard]] std::uint32_t size() const {
    return static_cast<std::uint32_t>(starts_.size() - 1);
  }
  [[nodiscard]] Range range(std::uint32_t index) const {
    return {starts_[index], starts_[index + 1] - 1};
  }
  [[nodiscard]] std::uint32_t class_of(char32_t character) const {
    return character < ascii_.size() ? ascii_[character] : search(character);
  }

 private:
  // Surrogates are a class of their own, since no text has them.
  void finish() {
    starts_.insert(starts_.end(), {0, 0xD800, 0xE000, base::kMaxCodePoint + 1});
    sort_unique(starts_);
    std::uint8_t index = 0;
    for (char32_t each = 0; each < ascii_.size(); ++each) {
      if (starts_[index + 1U] == each) {
        ++index;
      }
      ascii_[each] = index;
    }
  }

  [[nodiscard]] std::uint32_t search(char32_t character) const {
    const auto after = std::upper_bound(starts_.begin(), starts_.end() - 1, character);
    return static_cast<std::uint32_t>(after - starts_.begin() - 1);
  }

  std::vector<char32_t> starts_;
  std::array<std::uint8_t, 128> ascii_ = {};
};

}  // namespace nextok::grammar
