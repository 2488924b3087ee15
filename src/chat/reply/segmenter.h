#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "chat/reply/automaton.h"
#include "grammar/matcher/segmenter.h"

namespace nextok::chat {

// Which root of a compiled grammar constrains each piece of a reply.
struct ReplyRoots {
  std::optional<std::uint32_t> answer = {};  // With none, the answer is free.
  std::vector<std::uint32_t> tools = {};     // In the order of ReplyPolicy::tools.
  bool is_json = false;                      // The answer is.
  bool may_reason = true;                    // The reply may open reasoning before its answer.
};

// Enforces the automaton on the marked text of one reply, and hands its answer and the JSON of its
// arguments to the grammar.
std::unique_ptr<grammar::Segmenter> make_segmenter(std::shared_ptr<const ReplyAutomaton> automaton,
                                                   ReplyRoots roots);

}  // namespace nextok::chat
