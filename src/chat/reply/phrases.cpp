#include "chat/reply/phrases.h"

#include <algorithm>
#include <array>

#include "chat/formats/atoms.h"
#include "chat/formats/format.h"
#include "chat/policy.h"

namespace nextok::chat {
namespace {

// Every run is bounded, so that a model cannot stall in it.
constexpr std::uint8_t kMaxLooseSpaces = 16;

struct Placeholder {
  std::string_view name;
  char byte;  // It stands for the placeholder, and is not UTF-8.
  std::uint8_t max_size;
  bool (*takes)(char byte);
};

constexpr std::array kPlaceholders = {
    Placeholder{kIdPlace, '\xFC', 48, [](char byte) { return is_word_byte(byte) || byte == '-'; }},
    Placeholder{kNamePlace, '\xFB', kMaxNameBytes,
                [](char byte) { return kNameBytes.find(byte) != std::string_view::npos; }},
    Placeholder{kIndexPlace, '\xFD', 4, [](char byte) { return byte >= '0' && byte <= '9'; }}};

bool is_placeholder(char byte) {
  return std::ranges::count(kPlaceholders, byte, &Placeholder::byte) != 0;
}

std::string with_placeholder_bytes(std::string text) {
  for (const Placeholder& place : kPlaceholders) {
    text = replaced(text, place.name, {&place.byte, 1});
  }
  return text;
}

}  // namespace

Phrases::Phrases(std::vector<std::string> texts) {
  std::ranges::transform(texts, texts.begin(), with_placeholder_bytes);
  texts_ = decoding::MarkerSet(texts);
}

std::size_t Phrases::size_of(std::string_view text) {
  return with_placeholder_bytes(std::string(text)).size();
}

bool Phrases::take_exactly(Match& match, char byte) const {
  if (!is_placeholder(byte) && texts_.extend(match.text, byte)) {
    match.run = 0;
    return true;
  }
  for (const Placeholder& place : kPlaceholders) {
    if (!place.takes(byte)) {
      continue;
    }
    if (text(match).ends_with(place.byte) && match.run < place.max_size) {
      ++match.run;
      return true;
    }
    if (texts_.extend(match.text, place.byte)) {
      match.run = 1;
      return true;
    }
  }
  return false;
}

bool Phrases::take(Match& match, char byte, bool loose) const {
  if (take_exactly(match, byte)) {
    return true;
  }
  if (!loose) {
    return false;
  }
  if (is_space(byte)) {
    const bool follows_sign =
        match.empty() ||
        std::string_view("{}[],:>\" \n\t\r").find(text(match).back()) != std::string_view::npos;
    if (!follows_sign || match.run >= kMaxLooseSpaces) {
      return false;
    }
    ++match.run;
    return true;
  }
  for (const char space : {' ', '\n', '\t', '\r'}) {
    if (Match next = match; texts_.extend(next.text, space) && take(next, byte, true)) {
      match = next;
      return true;
    }
  }
  return false;
}

bool Phrases::is_final(const Match& match) const {
  const std::optional<std::size_t> whole = found(match);
  return whole && !is_placeholder(text(match).back()) && !texts_.can_grow(match.text);
}

}  // namespace nextok::chat
