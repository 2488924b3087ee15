#pragma once

#include <llama.h>

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "nextok/token.h"

namespace nextok::model {

class GgufWriter;

// The text and the type of each row of a model's embedding.
class TokenTable {
 public:
  // `origin` names the checkpoint in errors.
  TokenTable(std::uint32_t size, std::string origin);

  // Setting a token again changes its type. Throws if its id or its text is another token's.
  void set(const nlohmann::json& id, const std::string& text, llama_token_type type);
  [[nodiscard]] std::optional<Token> find(const std::string& text) const;
  // Nothing unless `id` is that of a row.
  [[nodiscard]] std::optional<Token> row(const nlohmann::json& id) const;

  // Rows without a token are written as unused ones.
  void write(GgufWriter& writer) const;

 private:
  std::string origin_;
  std::vector<std::string> texts_;
  std::vector<std::int32_t> types_;
  std::unordered_map<std::string, Token> ids_;
};

}  // namespace nextok::model
