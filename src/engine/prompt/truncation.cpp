#include "engine/prompt/truncation.h"

#include <fmt/format.h>

#include <algorithm>

namespace nextok::engine {
namespace {

// Rounds up to a stride, so that the first token, and so the KV cache, lasts for many keystrokes.
std::size_t tokens_to_drop(std::size_t size, std::int64_t max_tokens, std::size_t context) {
  const std::size_t wanted = max_tokens < 0 ? context / 4 : static_cast<std::size_t>(max_tokens);
  const std::size_t limit = context - std::max<std::size_t>(1, std::min(wanted, context / 2));
  const std::size_t stride = std::max<std::size_t>(1, limit / 4);
  return size <= limit ? 0 : (size - limit + stride - 1) / stride * stride;
}

}  // namespace

std::size_t drop_oldest(std::vector<Token>& tokens, std::size_t first, std::size_t size,
                        std::int64_t max_tokens, std::size_t context) {
  const std::size_t dropped = std::min(tokens_to_drop(tokens.size(), max_tokens, context),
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
