#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tokenizer/definition.h"

namespace nextok::tokenizer {

// Collects a checkpoint's tokens, which several of its files give in any order. Every method throws
// InputError if an id is out of range, or if an id or a text is another token's.
class TokenList {
 public:
  // `origin` names the tokenizer in errors. `size` is as for read_checkpoint().
  // The added token with the text `dispensable` is left out if its id is past that size.
  TokenList(std::string origin, std::size_t size, std::string dispensable);

  // For the model's own vocabulary, which comes first. The text must outlive this.
  void set(std::int64_t id, std::string_view text, TokenType type);

  // For an entry of added_tokens. It may be one of the vocabulary's. `normalized_options` are what
  // its `normalized` means.
  void add(const nlohmann::json& id, const nlohmann::json& token, int normalized_options);

  // Makes a token a control token, if there is one with this text.
  void mark_special(const std::string& text);

  [[nodiscard]] std::optional<Token> find(std::string_view text);

  // Nothing unless `id` is a number within the vocabulary.
  [[nodiscard]] std::optional<Token> token_at(const nlohmann::json& id) const;

  // Sets the definition's origin, spellings, types and added options.
  void write(Definition& out) const;

 private:
  [[noreturn]] void refuse_id(std::string_view text, const std::string& id) const;
  void check_one_id(std::string_view text, Token token) const;

  std::string origin_;
  std::size_t size_;
  std::string dispensable_;
  std::vector<std::string_view> texts_;
  std::vector<TokenType> types_;
  std::map<Token, int> options_;
  std::deque<std::string> added_texts_;
  std::unordered_map<std::string_view, Token> added_;
  // Built only if a token that was not added is sought, which is rare and slow.
  std::unordered_map<std::string_view, Token> all_;
};

}  // namespace nextok::tokenizer
