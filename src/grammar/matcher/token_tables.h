#pragma once

#include <cstddef>
#include <memory>
#include <tuple>
#include <vector>

#include "base/lru_cache.h"
#include "grammar/matcher/token_group.h"
#include "grammar/parser/program.h"
#include "nextok/grammar.h"

namespace nextok::grammar {

// What one state of a lexer says about each token, whatever is around the terminal.
struct Scan {
  [[nodiscard]] std::size_t bytes() const {
    return sizeof(Scan) + inside.size() * sizeof(inside[0]) + exits.bytes();
  }

  Mask inside;  // The tokens that stay in the terminal, or end with it.
  // The tokens that go on after it, by the bytes that do. For a terminal that is compared, what
  // may follow depends on its text, so they are here by all their bytes.
  TokenTrie exits;
};

// What masks need of a vocabulary, and the cache of scans that all its grammars share. Threads may
// share it.
class TokenTables {
 public:
  TokenTables(Vocabulary vocabulary, TokenIndex::Encoder encoder);

  [[nodiscard]] const Vocabulary& vocabulary() const { return vocabulary_; }
  [[nodiscard]] const TokenIndex::Encoder& encoder() const { return encoder_; }
  [[nodiscard]] const TokenTrie& trie() const { return trie_; }
  [[nodiscard]] std::size_t mask_size() const { return mask_words(vocabulary_.size()); }
  [[nodiscard]] const std::vector<Token>& end_tokens() const { return end_tokens_; }
  // The control and unused tokens.
  [[nodiscard]] const std::vector<Token>& textless() const { return textless_; }

  [[nodiscard]] std::shared_ptr<const TokenGroup> group(const CharSet& set) const {
    return groups_.get(set, [&] { return TokenGroup(set, vocabulary_, trie_); });
  }

  // One that is not cached is charged to the allowance.
  [[nodiscard]] std::shared_ptr<const Scan> scan(const Lexer& lexer, const LexState& state,
                                                 const Text& text, Allowance& allowance) const;

 private:
  [[nodiscard]] Scan make_scan(const Lexer& lexer, const LexState& state, const Text& text,
                               std::size_t& steps) const;

  Vocabulary vocabulary_;
  TokenIndex::Encoder encoder_;
  TokenTrie trie_;
  std::vector<Token> end_tokens_;
  std::vector<Token> textless_;
  std::size_t longest_ = 0;  // In bytes.
  TokenGroup plain_;
  mutable base::LruCache<CharSet, TokenGroup> groups_;
  mutable base::LruCache<std::tuple<LexKey, ByteSet, bool>, Scan> scans_;
};

}  // namespace nextok::grammar
