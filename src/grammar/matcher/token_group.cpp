#include "grammar/matcher/token_group.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "grammar/parser/text_lexer.h"
#include "nextok/sampling/logits.h"

namespace nextok::grammar {
namespace {

// The number of characters of a token in the group, or nothing for any other.
std::optional<std::size_t> length_in(const CharSet& set, const ByteSet& ascii,
                                     std::string_view text) {
  std::size_t length = 0;
  base::PartialChar partial;
  for (const char byte : text) {
    if (!partial.take(byte)) {
      return std::nullopt;
    }
    if (partial.missing == 0 &&
        (++length > TokenGroup::kMaxLength ||
         !(partial.length == 1 ? ascii.contains(byte)
                               : overlaps(set, {partial.value, partial.value})))) {
      return std::nullopt;
    }
  }
  return partial.missing == 0 ? std::optional(length) : std::nullopt;
}

}  // namespace

TokenGroup::TokenGroup(const CharSet& set, const Vocabulary& vocabulary, const TokenTrie& trie)
    : up_to(kMaxLength + 1, Mask(mask_words(vocabulary.size()))) {
  ByteSet ascii;
  for (char32_t each = 0; each < 0x80; ++each) {
    if (overlaps(set, {each, each})) {
      ascii.insert(static_cast<char>(each));
    }
  }
  std::vector<TokenTrie::Entry> outside;
  for (const Token token : trie.tokens_from(trie.root())) {
    const std::string_view text = vocabulary.text(token);
    if (const std::optional<std::size_t> length = length_in(set, ascii, text)) {
      allow({&token, 1}, up_to[*length]);
    } else {
      outside.emplace_back(text, token);
    }
  }
  for (std::size_t length = 1; length <= kMaxLength; ++length) {
    std::ranges::transform(up_to[length], up_to[length - 1], up_to[length].begin(), std::bit_or());
  }
  others = TokenTrie(std::move(outside));
}

// U+2028 and U+2029 are left out because a pattern's `.` does not match them.
const CharSet& plain_chars() {
  static const CharSet set = without(complement(escaped_chars()), {{0x2028, 0x2029}});
  return set;
}

CharSet chars_like_letters(const Lexer& lexer, const LexState& state) {
  LexState after_letter = state;
  if (!lexer.step_char(after_letter, 'a')) {
    return {};
  }
  CharSet alike;
  for (std::uint32_t index = 0; index < lexer.alphabet().size(); ++index) {
    const Range range = lexer.alphabet().range(index);
    if (LexState next = state; lexer.step_char(next, range.first) && next == after_letter) {
      alike.push_back(range);
    }
  }
  alike = without(normalised(alike), complement(plain_chars()));
  return without({{'a', 'z'}}, alike).empty() ? alike : CharSet();
}

std::optional<std::size_t> room_for(const CharSet& set, const Lexer& lexer, const LexState& start) {
  constexpr std::size_t kMaxStates = 64;
  std::vector<LexState> states = {start};
  for (std::size_t length = 0; length < TokenGroup::kMaxLength; ++length) {
    std::vector<LexState> longer;
    bool takes_all = true;
    for (std::uint32_t index = 0; index < lexer.alphabet().size(); ++index) {
      const Range range = lexer.alphabet().range(index);
      for (std::size_t at = 0; at < states.size() && overlaps(set, range); ++at) {
        LexState next = states[at];
        const bool is_taken = lexer.step_char(next, range.first);
        takes_all = takes_all && is_taken;
        longer.insert(longer.end(), is_taken ? 1 : 0, next);
      }
    }
    sort_unique(longer);
    if (!takes_all || longer.size() > kMaxStates) {
      return longer.empty() ? std::optional(length) : std::nullopt;
    }
    if (longer == states) {
      break;
    }
    states = std::move(longer);
  }
  return TokenGroup::kMaxLength;
}

}  // namespace nextok::grammar
