#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>

#include "base/utf8.h"
#include "decode/vocabulary/vocabulary_tables.h"
#include "nextok/decode/request.h"

namespace nextok::decoding {

// Where a reply's text begins, among the bytes of its tokens.
struct TextStart {
  // The bytes that only repeat what token healing took off the prompt. If the prompt ends inside a
  // character, that character is not counted, since the reply emits it whole.
  std::size_t replayed = 0;
  bool is_new = false;  // The reply starts a new text, and does not continue the prompt's.
  // A leading space is no part of the text, since the tokenizer puts one before any new text.
  bool drops_space = false;
};

inline TextStart text_start_of(const DecodeRequest& request) {
  const std::string replay = request.replay_bytes();
  const bool follows_text = std::ranges::any_of(
      request.prompt, [&](Token token) { return !request.vocabulary.text(token).empty(); });
  const bool is_new = replay.empty() && (request.starts_text || !follows_text);
  return {.replayed = replay.size() - base::unfinished_bytes(replay),
          .is_new = is_new,
          .drops_space = is_new && VocabularyTables::of(request.vocabulary).adds_space_prefix};
}

// The end of the prompt's text since its last control token: `size` bytes or a few more, if it has
// so many.
inline std::string prompt_tail(const DecodeRequest& request, std::size_t size) {
  auto first = request.prompt.end();
  for (std::size_t bytes = 0; bytes < size && first != request.prompt.begin() &&
                              request.vocabulary.kind(*std::prev(first)) == TokenKind::text;) {
    bytes += request.vocabulary.text(*--first).size();
  }
  std::string tail;
  std::for_each(first, request.prompt.end(),
                [&](Token token) { tail += request.vocabulary.text(token); });
  return tail;
}

}  // namespace nextok::decoding
