#include "engine/prompt/truncation.h"

#include <fmt/format.h>

#include <algorithm>

namespace nextok::engine {
namespace {

// Rounds up to a stride, so that the first token, and so the KV cache, lasts for many keystrokes.
// `fixed` tokens cannot be dropped, and a stride takes at most half of the room that they leave.
std::size_t tokens_to_drop(std::size_t size, std::size_t fixed, std::size_t limit) {
  const std::size_t room = limit - std::min(limit, fixed);
  const std::size_t stride = std::max<std::size_t>(1, std::min(limit / 4, room / 2));
  return size <= limit ? 0 : (size - limit + stride - 1) / stride * stride;
}

}  // namespace

std::size_t prompt_room(std::int64_t max_tokens, std::size_t context) {
  const std::size_t wanted = max_tokens < 0 ? context / 4 : static_cast<std::size_t>(max_tokens);
  return context - std::max<std::size_t>(1, std::min(wanted, context / 2));
}

std::size_t drop_oldest(std::vector<Token>& tokens, std::size_t first, std::size_t size,
                        std::int64_t max_tokens, std::size_t context) {
  const std::size_t dropped = std::min(
      tokens_to_drop(tokens.size(), tokens.size() - size, prompt_room(max_tokens, context)),
      std::max<std::size_t>(1, size) - 1);
  const auto start = tokens.begin() + static_cast<std::ptrdiff_t>(first);
  tokens.erase(start, start + static_cast<std::ptrdiff_t>(dropped));
  return dropped;
}

std::string dropped_warning(std::size_t dropped, std::size_t context) {
  return fmt::format("the first {} tokens of the text are left out, to fit the context of {}",
                     dropped, context);
}

}  // namespace nextok::engine
