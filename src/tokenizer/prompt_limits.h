#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "nextok/error.h"

namespace nextok::tokenizer {

// Bounds the work of turning a text into a prompt.
struct PromptLimits {
  // ContextExceeded is thrown once a long text is known not to fit. One that is only a little too
  // long may get through, so the caller still checks the result. 0 is no limit.
  std::size_t context = 0;
  const std::atomic<bool>* cancel = nullptr;  // Cancelled is thrown soon after it is set.

  // Throws if unfinished work, which has made `tokens` so far, should stop.
  void check(std::size_t tokens) const {
    if (cancel != nullptr && *cancel) {
      throw Cancelled();
    }
    if (context != 0 && tokens > context) {
      throw ContextExceeded("the prompt has at least " + std::to_string(tokens) +
                            " tokens, and the context is " + std::to_string(context));
    }
  }
};

}  // namespace nextok::tokenizer
