#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "chat/reply/automaton.h"
#include "grammar/matcher/segmenter.h"

namespace nextok::chat {

// Which root of a compiled grammar constrains each piece of a reply. A piece with none is free.
struct ReplyRoots {
  std::optional<std::uint32_t> answer = {};
  std::vector<std::optional<std::uint32_t>> tools = {};  // In the order of ReplyFormat::tools.
  bool is_json = false;                                  // The answer is.
  bool may_reason = true;  // The reply may open reasoning before its answer.
};

// Finds the answer and the arguments of calls in one reply. If the answer is constrained, the reply
// may reason once, and is then either the answer or calls.
std::unique_ptr<grammar::Segmenter> make_segmenter(std::shared_ptr<const ReplyAutomaton> automaton,
                                                   ReplyRoots roots);

}  // namespace nextok::chat
