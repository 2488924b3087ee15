#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "grammar/matcher/segmenter.h"
#include "grammar/matcher/token_tables.h"

namespace nextok::grammar {

// What one state of a segmenter says about each token.
struct SegmentSplit {
  SegmentSplit(Segmenter& segmenter, Segmenter::State state, const TokenTables& tables);

  // The bytes up to a node of `trie`, and the node.
  using Crossings = std::vector<std::pair<std::string, const TokenTrie::Node*>>;

  Mask free;
  Mask constrained;  // The grammar is given `lead` and then their own bytes, under `root`.
  std::uint32_t root = kNone;
  std::string lead;     // Such as the quote that a bare key lacks.
  Crossings crossings;  // Where the other tokens begin to differ from those.
  // Thousands of tokens are translated inside a string, as all with a line break are. If the string
  // may hold any text, they are allowed at once, and fewer crossings are left.
  Mask string_text;
  Crossings crossings_of_any_text;
  const TokenTrie* trie;
  std::shared_ptr<const TokenGroup> words;  // It has the trie, if words were admitted at once.
};

}  // namespace nextok::grammar
