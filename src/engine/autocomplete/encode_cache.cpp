#include "engine/autocomplete/encode_cache.h"

#include <algorithm>

namespace nextok::engine {

EncodeCache::Encoded EncodeCache::encode(std::string_view text, const model::PromptLimits& limits) {
  Encoded encoded = cached_prefix(text);
  const std::vector<Token> rest =
      tokenizer_->encode(text.substr(encoded.reused_bytes), {.limits = limits});
  encoded.tokens.insert(encoded.tokens.end(), rest.begin(), rest.end());
  store(text, encoded.tokens);
  return encoded;
}

// The cached tokens up to the last point, in the prefix of both texts, that no token can span.
EncodeCache::Encoded EncodeCache::cached_prefix(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  const std::string_view shared(text.begin(), std::ranges::mismatch(text, text_).in1);
  std::size_t bytes = 0;
  std::ptrdiff_t tokens = 0;
  std::size_t at = 0;
  for (auto token = tokens_.begin(); at < shared.size(); ++token) {
    if (tokenizer_->can_cut(shared, at)) {
      bytes = at;
      tokens = token - tokens_.begin();
    }
    at += tokenizer_->bytes(*token).size();
  }
  return {.tokens = {tokens_.begin(), tokens_.begin() + tokens}, .reused_bytes = bytes};
}

void EncodeCache::store(std::string_view text, const std::vector<Token>& tokens) {
  std::string decoded;
  for (const Token token : tokens) {
    decoded += tokenizer_->bytes(token);
  }
  // Where the tokenizer drops or adds bytes, a token's place in the text is unknown.
  if (decoded == text) {
    const std::scoped_lock lock(mutex_);
    text_ = text;
    tokens_ = tokens;
  }
}

}  // namespace nextok::engine
