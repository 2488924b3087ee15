// Follows a grammar with no model: prints the tokens that may come at each step.

#include <nextok/grammar.h>

#include <iostream>
#include <vector>

int main() {
  const std::vector<nextok::TokenInfo> tokens = {
      {"</s>", nextok::TokenKind::end}, {"["}, {"]"}, {","}, {"true"}, {"false"}};
  const nextok::Vocabulary vocabulary(tokens);
  const nextok::TokenIndex index(vocabulary);
  const auto grammar = nextok::Grammar::from_json_schema(
      R"({"type": "array", "items": {"type": "boolean"}, "uniqueItems": true})");

  nextok::Matcher matcher(grammar, index);
  std::vector<std::uint32_t> mask(nextok::mask_words(vocabulary.size()));
  for (const nextok::Token pick : {1, 4, 3, 5, 2}) {
    matcher.advance(pick);
    matcher.fill_mask(mask);
    std::cout << "After " << vocabulary.bytes(pick) << " may come";
    for (std::size_t token = 0; token < tokens.size(); ++token) {
      if (nextok::allows(mask, token)) {
        std::cout << ' ' << tokens[token].bytes;
      }
    }
    std::cout << '\n';
  }
}
