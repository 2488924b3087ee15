#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <span>

#include "nextok/decode/settings.h"
#include "nextok/decode/vocabulary.h"
#include "nextok/error.h"

namespace nextok::decoding {

inline std::size_t budget_of(const DecodeSettings& settings) {
  return settings.max_tokens < 0 ? std::numeric_limits<std::size_t>::max()
                                 : static_cast<std::size_t>(settings.max_tokens);
}

// How many of a reply's first tokens only repeat the bytes that token healing took off the prompt.
// They count for neither max_tokens nor min_tokens.
inline std::size_t count_replayed(std::span<const Token> reply, std::size_t replay_bytes,
                                  const Vocabulary& vocabulary) {
  std::size_t count = 0;
  for (; count < reply.size() && replay_bytes != 0; ++count) {
    const std::size_t size = vocabulary.text(reply[count]).size();
    if (size > replay_bytes) {
      break;
    }
    replay_bytes -= size;
  }
  return count;
}

inline void check_cancel(const std::atomic<bool>* cancel) {
  if (cancel != nullptr && cancel->load()) {
    throw Cancelled();
  }
}

}  // namespace nextok::decoding
