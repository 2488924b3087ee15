#include "grammar/matcher/token_trie.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>

namespace nextok::grammar {

TokenTrie::TokenTrie(Vocabulary given) : vocabulary(std::move(given)) {
  std::vector<std::pair<std::string_view, Token>> texts;
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    const std::string_view text = vocabulary.text(token);
    if (text.empty()) {
      textless.push_back(token);
      continue;
    }
    texts.emplace_back(text, token);
    ++starts.at(static_cast<std::uint8_t>(text[0]) + 1U);
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::ranges::sort(texts);
  std::string_view before;
  for (const auto& [text, token] : texts) {
    const auto shared = std::ranges::mismatch(text, before).in1 - text.begin();
    sorted.push_back({token, static_cast<std::uint32_t>(shared)});
    before = text;
  }
}

}  // namespace nextok::grammar
