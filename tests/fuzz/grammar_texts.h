#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/fuzz.h"
#include "nextok/grammar.h"
#include "support/random.h"

namespace nextok::fuzz {

// Each byte is a token, and the end token comes after them.
inline const TokenIndex& byte_tokens() {
  static const TokenIndex index = [] {
    std::vector<TokenInfo> tokens(257, {.kind = TokenKind::end});
    for (std::size_t byte = 0; byte < 256; ++byte) {
      tokens[byte] = {std::string(1, static_cast<char>(byte))};
    }
    return TokenIndex(Vocabulary(tokens));
  }();
  return index;
}

// Picks at random under the masks. Nothing if that goes on for too long.
inline std::optional<std::string> random_text(const Grammar& given, test::Random& random) {
  Matcher matcher(given, byte_tokens());
  std::string text;
  for (std::array<std::uint32_t, 9> mask = {}; text.size() < 60;) {
    matcher.fill_mask(mask);
    std::vector<Token> allowed;
    for (std::size_t token = 0; token <= 256; ++token) {
      const bool closes = token == 256 || token == '"' || token == ']' || token == '}';
      allowed.insert(allowed.end(),
                     static_cast<std::size_t>(allows(mask, token)) * (closes ? 30 : 1),
                     static_cast<Token>(token));
    }
    require(!allowed.empty(), "a grammar has no dead end");
    const Token token = allowed[random.below(allowed.size())];
    if (token == 256) {
      return text;
    }
    require(matcher.allows(token), "a matcher takes what its mask allows");
    matcher.advance(token);
    text += static_cast<char>(token);
  }
  return std::nullopt;
}

// Returns some texts of the grammar, having checked that it matches them, also by way of its GBNF.
inline std::vector<std::string> checked_texts(const Grammar& given, bool has_exact_gbnf = true) {
  const Grammar reread = Grammar::from_gbnf(given.gbnf());
  test::Random random(1);
  std::vector<std::string> texts;
  for (int count = 0; count < 3; ++count) {
    if (const auto text = random_text(given, random)) {
      require(given.accepts(*text), "a grammar matches what its masks give");
      require(!has_exact_gbnf || reread.accepts(*text),
              "a grammar's GBNF matches what the grammar does");
      texts.push_back(*text);
    }
  }
  return texts;
}

}  // namespace nextok::fuzz
