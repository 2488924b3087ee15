#include "model/vocabulary.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/import/keys.h"

namespace nextok::model {
namespace {

nextok::TokenKind decoding_kind(const Tokenizer& tokenizer, Token token,
                                std::span<const std::string_view> as_text) {
  if (tokenizer.is_suppressed(token)) {
    return nextok::TokenKind::unused;
  }
  if (tokenizer.ends_generation(token)) {
    return nextok::TokenKind::end;
  }
  switch (tokenizer.kind(token)) {
    case TokenKind::control:
      return std::ranges::count(as_text, tokenizer.bytes(token)) != 0 ? nextok::TokenKind::text
                                                                      : nextok::TokenKind::control;
    case TokenKind::unknown:
    case TokenKind::unused:
      return nextok::TokenKind::unused;
    default:
      return nextok::TokenKind::text;
  }
}

}  // namespace

std::set<std::string_view> added_tokens(const Tokenizer& tokenizer) {
  std::set<std::string_view> added;
  for (Token token = 0; std::cmp_less(token, tokenizer.size()); ++token) {
    if (const TokenKind kind = tokenizer.kind(token);
        kind == TokenKind::control || kind == TokenKind::user_defined) {
      added.insert(tokenizer.bytes(token));
    }
  }
  return added;
}

std::map<std::string, std::string> template_tokens_of(const GgufFile& file,
                                                      const Tokenizer& tokenizer) {
  std::map<std::string, std::string> spellings;
  if (const auto listed = file.strings(kTemplateTokensKey)) {
    for (std::size_t at = 0; at + 1 < listed->size(); at += 2) {
      if (const std::string& spelling = (*listed)[at + 1]; !spelling.empty()) {
        spellings[(*listed)[at]] = spelling;
      }
    }
    return spellings;
  }
  const NamedTokens& named = tokenizer.named();
  for (const auto& [name, token] :
       {std::pair("bos_token", named.bos), std::pair("eos_token", named.eos),
        std::pair("pad_token", named.pad), std::pair("unk_token", named.unk),
        std::pair("sep_token", named.sep), std::pair("mask_token", named.mask)}) {
    if (token) {
      spellings[name] = tokenizer.bytes(*token);
    }
  }
  return spellings;
}

Vocabulary vocabulary_of(const Tokenizer& tokenizer, const RegionMarkers& markers,
                         std::span<const std::string_view> as_text) {
  std::vector<TokenInfo> tokens;
  tokens.reserve(tokenizer.size());
  for (Token token = 0; std::cmp_less(token, tokenizer.size()); ++token) {
    tokens.push_back({.bytes = std::string(tokenizer.bytes(token)),
                      .kind = decoding_kind(tokenizer, token, as_text)});
  }
  return Vocabulary(tokens,
                    {.markers = markers, .adds_space_prefix = tokenizer.drops_leading_space()});
}

}  // namespace nextok::model
