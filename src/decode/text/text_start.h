#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include "base/utf8.h"
#include "nextok/decode/request.h"

namespace nextok::decoding {

// Where a reply's text begins, among the bytes of its tokens.
struct TextStart {
  // The bytes that only repeat what token healing took off the prompt. If the prompt ends inside a
  // character, that character is not counted, since the reply emits it whole.
  std::size_t replayed = 0;
  bool is_new = false;  // The reply starts a new text, and does not continue the prompt's.
};

inline TextStart text_start_of(const DecodeRequest& request) {
  const std::string replay = request.replay_bytes();
  const bool follows_text = std::ranges::any_of(
      request.prompt, [&](Token token) { return !request.vocabulary.text(token).empty(); });
  return {.replayed = replay.size() - base::unfinished_bytes(replay),
          .is_new = replay.empty() && (request.starts_text || !follows_text)};
}

}  // namespace nextok::decoding
