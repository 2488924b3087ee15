#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "chat/reply_grammar.h"
#include "grammar/matcher/frame.h"

namespace nextok::engine {

// Which part of a program holds each piece of a reply. A piece with none is free.
struct ReplyParts {
  std::optional<std::uint32_t> answer;
  std::vector<std::optional<std::uint32_t>> tools;  // In the order of ReplyFormat::tools.
};

// Finds the answer and the arguments of calls in a reply. Where the answer has a part, a reply may
// reason once, and is then either the answer or calls.
std::unique_ptr<grammar::Frame> answer_frame(std::shared_ptr<const chat::ReplyGrammar> outline,
                                             ReplyParts parts);

}  // namespace nextok::engine
