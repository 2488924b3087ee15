#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "nextok/decode/vocabulary.h"

struct llama_model;

namespace nextok::grammar {

// What the constraints need of a vocabulary. Build it once for a model; threads may share it.
struct Lexicon {
  // `model` has the same tokens, and need have no weights. With none, llama.cpp is never asked.
  Lexicon(Vocabulary given, std::shared_ptr<const llama_model> model);

  struct Entry {
    Token token = 0;
    std::uint32_t shared = 0;  // Leading bytes that it has in common with the one before.
  };

  Vocabulary vocabulary;
  std::shared_ptr<const llama_model> llama;
  std::vector<Entry> sorted;                 // The tokens that have text, by their bytes.
  std::array<std::size_t, 257> starts = {};  // Where those with each first byte are.
  std::vector<Token> silent;                 // The others, which can only end a reply.
  std::vector<bool> llama_reads;             // Those in which llama.cpp sees the same text.
  std::array<Token, 256> byte_tokens = {};   // Of those, one for each byte, or -1.
};

}  // namespace nextok::grammar
