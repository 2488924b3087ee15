#include <algorithm>
#include <functional>

#include "nextok/decode/constraint.h"

namespace nextok {

void AllowedTokens::reset(std::size_t size) {
  size_ = size;
  owns_ = false;
  borrowed_ = {};
}

void AllowedTokens::intersect(TokenMask mask) {
  if (mask.empty()) {
    return;
  }
  const std::size_t words = mask_words(size_);
  if (!owns_ && borrowed_.empty() && mask.size() >= words) {
    borrowed_ = mask.first(words);
    return;
  }
  own();
  const TokenMask shared = mask.first(std::min(words, mask.size()));
  const auto end =
      std::transform(shared.begin(), shared.end(), words_.begin(), words_.begin(), std::bit_and());
  std::fill(end, words_.end(), 0);
}

void AllowedTokens::ban(std::span<const Token> tokens) {
  for (const Token token : tokens) {
    if (const auto id = static_cast<std::size_t>(token); id < size_) {
      own();
      words_[id / 32] &= ~(1U << (id % 32));
    }
  }
}

void AllowedTokens::keep_only(std::span<const Token> tokens) {
  spare_words_.assign(mask_words(size_), 0);
  for (const Token token : tokens) {
    if (const auto id = static_cast<std::size_t>(token); id < size_ && allows(mask(), id)) {
      spare_words_[id / 32] |= 1U << (id % 32);
    }
  }
  words_.swap(spare_words_);
  owns_ = true;
}

void AllowedTokens::own() {
  if (owns_) {
    return;
  }
  if (borrowed_.empty()) {
    words_.assign(mask_words(size_), ~0U);
  } else {
    words_.assign(borrowed_.begin(), borrowed_.end());
  }
  owns_ = true;
}

}  // namespace nextok
