#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "nextok/decode/vocabulary.h"

namespace nextok::grammar {

// A vocabulary as a flat trie: its tokens in the order of their bytes, each with the length of the
// prefix that it shares with the one before. Build it once for a model; threads may share it.
struct TokenTrie {
  explicit TokenTrie(Vocabulary given);

  struct Entry {
    Token token = 0;
    std::uint32_t shared = 0;
  };

  Vocabulary vocabulary;
  std::vector<Entry> sorted;                 // The tokens that have text.
  std::array<std::size_t, 257> starts = {};  // Where in `sorted` each first byte starts.
  std::vector<Token> textless;               // A grammar allows these only where it may end.
};

}  // namespace nextok::grammar
