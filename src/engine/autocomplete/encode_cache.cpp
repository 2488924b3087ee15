#include "engine/autocomplete/encode_cache.h"

#include <algorithm>

namespace nextok::engine {

EncodeCache::Encoded EncodeCache::encode(std::string_view text,
                                         const tokenizer::PromptLimits& limits) {
  Encoded encoded = cached_prefix(text);
  const std::vector<Token> rest =
      tokenizer_->encode(text.substr(encoded.reused_bytes),
                         {.starts_text = encoded.reused_bytes == 0, .limits = limits});
  encoded.tokens.insert(encoded.tokens.end(), rest.begin(), rest.end());
  store(text, encoded.tokens);
  return encoded;
}

// The cached tokens up to the last point, in the prefix of both texts, that no token can span.
EncodeCache::Encoded EncodeCache::cached_prefix(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  const std::string_view shared(text.begin(), std::ranges::mismatch(text, text_).in1);
  // From the end, since that is where the texts usually part.
  std::size_t at = text_.size();
  for (auto token = tokens_.end(); token != tokens_.begin(); --token) {
    if (tokenizer_->can_cut(shared, at)) {
      return {.tokens = {tokens_.begin(), token}, .reused_bytes = at};
    }
    at -= std::min(at, tokenizer_->bytes(token[-1]).size());
  }
  return {};
}

void EncodeCache::store(std::string_view text, const std::vector<Token>& tokens) {
  std::string decoded;
  for (const Token token : tokens) {
    decoded += tokenizer_->bytes(token);
  }
  const bool has_prefix = tokenizer_->adds_space_prefix() && decoded.size() == text.size() + 1;
  // Where the tokenizer drops bytes or adds others, a token's place in the text is unknown.
  if (std::string_view(decoded).substr(has_prefix ? 1 : 0) == text) {
    const std::scoped_lock lock(mutex_);
    text_ = text;
    tokens_ = tokens;
  }
}

}  // namespace nextok::engine
