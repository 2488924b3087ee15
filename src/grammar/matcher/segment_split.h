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

  Mask free;
  Mask constrained;  // All under `root`, with no delimiter.
  std::uint32_t root = kNone;
  // Where the other tokens begin to differ from those: the bytes up to a node of `trie`, and the
  // node.
  std::vector<std::pair<std::string, const TokenTrie::Node*>> crossings;
  const TokenTrie* trie;
  std::shared_ptr<const TokenGroup> words;  // It has the trie, if words were admitted at once.
};

}  // namespace nextok::grammar
