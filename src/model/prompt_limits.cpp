#include "model/prompt_limits.h"

#include <fmt/format.h>

namespace nextok::model {

void PromptLimits::check(std::size_t tokens) const {
  if (cancel != nullptr && *cancel) {
    throw Cancelled();
  }
  if (context != 0 && tokens > context) {
    throw ContextExceeded(
        fmt::format("the prompt has at least {} tokens, and the context is {}", tokens, context));
  }
}

}  // namespace nextok::model
