#include "grammar/matcher/forced_tokens.h"

#include <algorithm>
#include <optional>
#include <string>

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxHeldTokens = 4;

// The tokens of `text` where it follows `before`. Nothing if one spans both, or if the tokenizer
// changes the text, as by normalizing it.
std::optional<std::vector<Token>> encode_after(std::string_view before, std::string_view text,
                                               const TokenTables& tables) {
  const std::string whole = std::string(before).append(text);
  std::vector<Token> tokens;
  std::string_view rest = whole;
  for (const Token token : tables.encoder()(whole)) {
    const std::string_view bytes = tables.vocabulary().text(token);
    const bool is_own = rest.size() <= text.size();
    if (bytes.empty() || bytes.size() > kMaxTokenBytes || !take_prefix(rest, bytes) ||
        (!is_own && rest.size() < text.size())) {
      return std::nullopt;
    }
    tokens.insert(tokens.end(), is_own ? 1 : 0, token);
  }
  return rest.empty() ? std::optional(tokens) : std::nullopt;
}

}  // namespace

std::vector<Token> forced_tokens(ByteMatcher& matcher, MatchState state, std::string_view before,
                                 const TokenTables& tables) {
  // At the start of a text, the tokenizer's own tokens begin with a space that it drops again.
  if (state.drops_space) {
    return {};
  }
  const std::string forced = matcher.take_forced(state, kMaxForcedBytes);
  const std::string_view text(forced.data(), base::valid_utf8_size(forced));
  if (text.empty()) {
    return {};
  }
  std::optional<std::vector<Token>> found = encode_after(before, text, tables);
  std::vector<Token> tokens =
      found ? *found : encode_after("", text, tables).value_or(std::vector<Token>());
  std::size_t kept = tokens.size();
  std::size_t start = text.size();
  for (std::size_t back = 1; back <= std::min(tokens.size(), kMaxHeldTokens); ++back) {
    const std::size_t index = tokens.size() - back;
    start -= tables.vocabulary().text(tokens[index]).size();
    const TokenTrie::Node* node = tables.trie().find(std::string_view(forced).substr(start));
    kept = node != nullptr && matcher.allows_any(state, tables.trie(), *node) ? index : kept;
  }
  tokens.resize(kept);
  return tokens;
}

}  // namespace nextok::grammar
