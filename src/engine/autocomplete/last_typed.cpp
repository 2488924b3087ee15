#include "engine/autocomplete/last_typed.h"

#include <algorithm>

namespace nextok::engine {

LastTyped::Encoded LastTyped::encode(std::string_view text, const model::PromptLimits& limits) {
  Encoded encoded = shared_start(text);
  const std::vector<Token> rest =
      tokenizer_->encode(text.substr(encoded.reused_bytes), {.limits = limits});
  encoded.tokens.insert(encoded.tokens.end(), rest.begin(), rest.end());
  remember(text, encoded.tokens);
  return encoded;
}

// As far as the last place where both texts can be cut.
LastTyped::Encoded LastTyped::shared_start(std::string_view text) {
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

void LastTyped::remember(std::string_view text, const std::vector<Token>& tokens) {
  std::string spelled;
  for (const Token token : tokens) {
    spelled += tokenizer_->bytes(token);
  }
  // Where the tokenizer drops or adds bytes, a token's place in the text is unknown.
  if (spelled == text) {
    const std::scoped_lock lock(mutex_);
    text_ = text;
    tokens_ = tokens;
  }
}

}  // namespace nextok::engine
