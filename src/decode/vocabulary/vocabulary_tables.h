#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "decode/text/regions.h"
#include "decode/vocabulary/prefix_index.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::decoding {

// What a Vocabulary works out once, for the rest of this layer.
struct VocabularyTables {
  static const VocabularyTables& of(const Vocabulary& vocabulary) { return *vocabulary.tables_; }

  std::string bytes;              // Every token's, in id order.
  std::vector<std::size_t> ends;  // Where each token's bytes end.
  std::vector<TokenKind> kinds;
  std::vector<Token> end_tokens;
  std::vector<Token> control_tokens;
  // Masks. The first has the text and end tokens. The others keep, of those, the ones with no line
  // break and the ones that do not start with white space; and both, every end token and marker.
  std::vector<std::uint32_t> pickable;
  std::vector<std::uint32_t> one_line;
  std::vector<std::uint32_t> continues_word;
  PrefixIndex prefixes;
  RegionTracker regions;
  bool adds_space_prefix = false;
};

}  // namespace nextok::decoding
