#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "nextok/decode/vocabulary.h"

struct llama_model;

namespace nextok::grammar {

// A vocabulary as a flat trie: its tokens in the order of their bytes, each with the length of the
// prefix that it shares with the one before. Build it once for a model; threads may share it.
struct TokenTrie {
  // `model` has the same tokens, and need have no weights. If it is null, llama.cpp is never asked.
  TokenTrie(Vocabulary given, std::shared_ptr<const llama_model> model);

  struct Entry {
    Token token = 0;
    std::uint32_t shared = 0;
  };

  Vocabulary vocabulary;
  std::vector<Entry> sorted;                 // The tokens that have text.
  std::array<std::size_t, 257> starts = {};  // Where in `sorted` each first byte starts.
  std::vector<Token> textless;               // A grammar allows these only where it may end.

  std::shared_ptr<const llama_model> llama;
  std::vector<bool> llama_reads;            // By token: llama.cpp sees the same text in it.
  std::array<Token, 256> byte_tokens = {};  // Such a token for each single byte, or -1.
};

}  // namespace nextok::grammar
