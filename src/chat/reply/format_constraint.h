#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "chat/reply/automaton.h"
#include "nextok/grammar.h"

namespace nextok::chat {

// What the constraints need of a vocabulary. Build it once for a model; threads may share it.
struct MarkerIndex {
  MarkerIndex(TokenIndex given, const RegionMarkers& markers);

  TokenIndex tokens;
  std::vector<Token> edge_tokens;  // The only ones that a free state of the automaton can reject.
  std::set<std::string, std::less<>> whole_markers;  // The markers that are a single token.
};

// Allows only the tokens that the automaton accepts, in one reply.
std::shared_ptr<Constraint> make_format_constraint(std::shared_ptr<const ReplyAutomaton> automaton,
                                                   std::shared_ptr<const MarkerIndex> index);

}  // namespace nextok::chat
