#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tokenizer/padded_text.h"

namespace nextok::tokenizer {

// Remembers where one call's output has the tokens of the words that took merging, since a text
// repeats its names and terms. It is not kept between calls: that needs no lock, and the time of
// one user's text cannot tell of another's.
class WordCache {
 public:
  static constexpr std::size_t kMaxWordBytes = 23;

  struct Entry {
    std::array<std::uint64_t, 3> key = {};  // The word's bytes, and last its size.
    std::uint32_t start = 0;
    std::uint32_t count = 0;  // 0 until the caller fills it in.
  };

  // The entry of a word of a PaddedText. If the word is new, it takes the place of another.
  Entry& entry_for(std::string_view word) {
    std::array<std::uint64_t, 3> key = {0, 0, std::uint64_t{word.size()} << 56U};
    for (std::size_t at = 0; at < word.size(); at += 8) {
      const std::size_t spare_bits = 64 - 8 * std::min<std::size_t>(word.size() - at, 8);
      key[at / 8] |= load_eight(&word[at]) << spare_bits >> spare_bits;
    }
    // It grows with the text, so that a short one does not pay for clearing it.
    if (entries_.size() < kMaxEntries && ++lookups_ > entries_.size()) {
      entries_.assign(std::max(kMinEntries, 8 * entries_.size()), {});
    }
    const std::uint64_t hash =
        ((key[0] * kHashMultiplier ^ key[1]) * kHashMultiplier ^ key[2]) * kHashMultiplier;
    Entry& entry = entries_[(hash >> 40U) & (entries_.size() - 1)];
    if (((entry.key[0] ^ key[0]) | (entry.key[1] ^ key[1]) | (entry.key[2] ^ key[2])) != 0) {
      entry = {key};
    }
    return entry;
  }

 private:
  static constexpr std::size_t kMinEntries = 32;
  static constexpr std::size_t kMaxEntries = 16384;

  std::vector<Entry> entries_;
  std::size_t lookups_ = 0;
};

}  // namespace nextok::tokenizer
