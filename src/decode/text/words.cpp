#include "decode/text/words.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "decode/text/white_space.h"

namespace nextok::decoding {
namespace {

struct Block {
  char32_t first;
  char32_t last;
  CharKind kind = CharKind::other;
};

// Sorted. Past ASCII, any character that is in none of these is a letter.
constexpr auto kBlocks = std::to_array<Block>({
    {0x80, 0xA9},  // Latin-1's signs, around its three letters.
    {0xAB, 0xB4},
    {0xB6, 0xB9},
    {0xBB, 0xBF},
    {0xD7, 0xD7},
    {0xF7, 0xF7},
    {0x60C, 0x60C},  // Arabic punctuation.
    {0x61B, 0x61F},
    {0x6D4, 0x6D4},
    {0x964, 0x965},    // The dandas.
    {0x2010, 0x2BFF},  // Punctuation and symbols.
    {0x3001, 0x303F},
    {0x3040, 0x30FF, CharKind::ideograph},  // Kana.
    {0x3400, 0x9FFF, CharKind::ideograph},
    {0xF900, 0xFAFF, CharKind::ideograph},
    {0xFE00, 0xFE6F},
    {0xFF01, 0xFF0F},  // Full-width punctuation.
    {0xFF1A, 0xFF20},
    {0xFF5B, 0xFF65},
    {0xFFF0, 0xFFFF},
    {0x1F000, 0x1FBFF},  // Emoji.
    {0x20000, 0x3FFFF, CharKind::ideograph},
});

bool is_joiner(char32_t code) {
  return std::u32string_view(U"'\u2019-.,").find(code) != std::u32string_view::npos;
}

// Removes the first character. Of one that is cut short, it gives the highest that it may become.
char32_t take_any_char(std::string_view& bytes) {
  base::PartialChar partial;
  while (!bytes.empty() && partial.take(bytes.front())) {
    bytes.remove_prefix(1);
    if (partial.missing == 0) {
      return partial.value;
    }
  }
  return partial.missing == 0 ? 0 : partial.highest();
}

}  // namespace

CharKind kind_of(char32_t code) {
  if ((code >= '0' && code <= '9') || code == '_' ||
      ((code | 0x20U) >= 'a' && (code | 0x20U) <= 'z')) {
    return CharKind::letter;
  }
  if (code > ' ' && code < 0x80) {
    return CharKind::other;
  }
  std::string bytes;
  base::append_utf8(bytes, code);
  if (starts_with_space(bytes)) {
    return CharKind::space;
  }
  const auto* block = std::ranges::lower_bound(kBlocks, code, {}, &Block::last);
  if (block != kBlocks.end() && block->first <= code) {
    return block->kind;
  }
  return code < 0x80 ? CharKind::other : CharKind::letter;
}

bool extends_word(std::string_view bytes) {
  if (bytes.starts_with(' ') || bytes == "\xE2" || bytes == "\xF0") {
    return false;  // Those two bytes mostly start quotation marks, dashes and emoji.
  }
  const char32_t first = take_any_char(bytes);
  return kind_of(is_joiner(first) ? take_any_char(bytes) : first) == CharKind::letter;
}

std::size_t WordFinder::step(char32_t code, std::size_t start, std::size_t end) {
  const CharKind kind = kind_of(code);
  if (!is_ideograph_ && end_ != 0 && end_ == start && is_joiner(code)) {
    return 0;
  }
  const bool joins = kind == CharKind::letter && !is_ideograph_;
  is_ideograph_ = kind == CharKind::ideograph;
  const std::size_t ended =
      std::exchange(end_, kind == CharKind::letter || is_ideograph_ ? end : 0);
  return joins ? 0 : ended;
}

}  // namespace nextok::decoding
