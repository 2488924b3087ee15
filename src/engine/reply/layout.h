#pragma once

#include <memory>
#include <vector>

#include "decode/text/text_start.h"
#include "nextok/engine/chat.h"
#include "nextok/engine/prepare.h"

namespace nextok::engine {

// What prepare() finds out for those who read the replies.
struct ReplyLayout {
  std::shared_ptr<const chat::ReplyAutomaton> format;  // Null unless the prompt was messages.
  std::vector<decoding::TextStart> starts;             // One for each prompt.
  Vocabulary vocabulary;
  RequestLimits limits;
  bool has_token_share = false;  // max_tokens is a reply's share of the limit, and not the user's.
};

// Where the text of a reply to `prompt` begins, among the bytes of its tokens.
decoding::TextStart text_start(const Request& request, const std::vector<Token>& prompt,
                               const Vocabulary& vocabulary);

}  // namespace nextok::engine
