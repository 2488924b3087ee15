#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include "base/utf8.h"
#include "nextok/decode/request.h"

namespace nextok::decoding {

// Where a reply's text begins, among the bytes of its tokens.
struct TextStart {
  std::size_t replayed = 0;  // A character that the prompt cuts is the reply's.
  bool is_new = false;       // It continues no text.
};

inline TextStart text_start_of(const DecodeRequest& request) {
  const std::string replay = request.replay_bytes();
  const bool follows_text = std::ranges::any_of(
      request.prompt, [&](Token token) { return !request.vocabulary.text(token).empty(); });
  return {.replayed = replay.size() - base::unfinished_bytes(replay),
          .is_new = replay.empty() && (request.starts_text || !follows_text)};
}

}  // namespace nextok::decoding
