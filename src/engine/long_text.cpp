#include "engine/long_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "decode/utf8.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// Ordinary text has about four bytes to a token, so this is several contexts of it.
std::size_t first_window(std::size_t context) {
  constexpr std::size_t kMinWindow = std::size_t{128} * 1024;
  return std::bit_ceil(std::max(kMinWindow, 16 * context));
}

// A part may cut a character, and its markers count as one token, which is the fewest.
std::size_t count_tokens(const model::Tokenizer& tokenizer, std::string_view part) {
  return tokenizer.encode(decoding::to_utf8(part), {.parse_special = true}).size();
}

}  // namespace

void refuse_long_text(const model::Tokenizer& tokenizer, std::string_view text,
                      std::string_view role, std::size_t context) {
  for (std::size_t window = first_window(context); 2 * window <= text.size(); window *= 2) {
    // The rest of the text could merge a few tokens at the cut, but never half of them all.
    if (const std::size_t count = count_tokens(tokenizer, text.substr(0, window));
        count > 2 * context) {
      throw InputError(fmt::format(
          "{} is too long for the context of {} tokens: its first {} bytes alone make {}", role,
          context, window, count));
    }
  }
}

std::vector<std::size_t> tail_starts(std::string_view text, std::size_t context) {
  std::vector<std::size_t> starts;
  for (std::size_t window = first_window(context); 2 * window <= text.size(); window *= 2) {
    const std::size_t cut = (text.size() / window - 1) * window;
    std::size_t start = cut;
    while (start < cut + 3 && (static_cast<unsigned char>(text[start]) & 0xC0U) == 0x80) {
      ++start;  // To the next character.
    }
    starts.push_back(start);
  }
  starts.push_back(0);
  return starts;
}

}  // namespace nextok::engine
