#include "grammar/matcher/token_trie.h"

#include <llama.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>

namespace nextok::grammar {
namespace {

// llama.cpp's grammar sampler reads a token as a C string, and aborts at an end token that comes
// too soon.
bool llama_agrees(const llama_vocab* vocab, Token token, std::string_view text) {
  if (token >= llama_vocab_n_tokens(vocab) || llama_vocab_is_eog(vocab, token)) {
    return false;
  }
  std::string piece(text.size(), '\0');
  const auto size = static_cast<std::int32_t>(piece.size());
  return llama_token_to_piece(vocab, token, piece.data(), size, 0, true) == size && piece == text &&
         text.find('\0') == std::string_view::npos;
}

}  // namespace

TokenTrie::TokenTrie(Vocabulary given, std::shared_ptr<const llama_model> model)
    : vocabulary(std::move(given)), llama(std::move(model)), llama_reads(vocabulary.size()) {
  byte_tokens.fill(-1);
  std::vector<std::pair<std::string_view, Token>> texts;
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    const std::string_view text = vocabulary.text(token);
    if (text.empty()) {
      textless.push_back(token);
      continue;
    }
    texts.emplace_back(text, token);
    const auto first = static_cast<std::uint8_t>(text[0]);
    ++starts.at(first + 1U);
    if (llama && llama_agrees(llama_model_get_vocab(llama.get()), token, text)) {
      llama_reads[static_cast<std::size_t>(token)] = true;
      byte_tokens.at(first) = text.size() == 1 ? token : byte_tokens.at(first);
    }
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
