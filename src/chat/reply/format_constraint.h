#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "chat/reply/automaton.h"
#include "grammar/matcher/token_trie.h"
#include "nextok/decode/constraint.h"

namespace nextok::chat {

// What the constraints need of a vocabulary. Build it once for a model; threads may share it.
struct TokenIndex {
  TokenIndex(std::shared_ptr<const grammar::TokenTrie> given, const RegionMarkers& markers);

  std::shared_ptr<const grammar::TokenTrie> trie;
  std::vector<Token> edge_tokens;  // The only ones that a free state of the automaton can reject.
  std::vector<Token> end_tokens;
  std::set<std::string, std::less<>> whole_markers;  // The markers that are a single token.
};

// Allows only the tokens that the automaton accepts, in one reply.
std::shared_ptr<Constraint> make_format_constraint(std::shared_ptr<const ReplyAutomaton> automaton,
                                                   std::shared_ptr<const TokenIndex> index);

}  // namespace nextok::chat
