#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "grammar/matcher/token_trie.h"
#include "grammar/parser/lexer.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::grammar {

// The short tokens that are whole characters of one set. A state that takes any text of that set
// admits them at once, and only the other tokens are walked.
struct TokenGroup {
  static constexpr std::size_t kMaxLength = 32;

  TokenGroup(const CharSet& set, const Vocabulary& vocabulary, const TokenTrie& trie);

  [[nodiscard]] std::size_t bytes() const {
    return up_to.size() * up_to[0].size() * sizeof(up_to[0][0]) + others.bytes();
  }

  std::vector<Mask> up_to;  // Entry n has the tokens of up to n characters.
  TokenTrie others;
};

// The characters that a JSON string need not escape, which are all that nine tokens in ten have.
const CharSet& plain_chars();

// The plain characters that a state treats as it does the lowercase letters. Empty if it tells
// those apart, since a group without them would save little.
CharSet chars_like_letters(const Lexer& lexer, const LexState& state);

// The n, up to kMaxLength, such that a state takes every text of a set with up to n characters and
// no longer one. Nothing if there is no such n.
std::optional<std::size_t> room_for(const CharSet& set, const Lexer& lexer, const LexState& start);

}  // namespace nextok::grammar
