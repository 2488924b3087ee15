#include "model/import/token_table.h"

#include <fmt/format.h>

#include "model/import/gguf_writer.h"
#include "model/import/json_file.h"
#include "model/import/refusal.h"

namespace nextok::model {

TokenTable::TokenTable(std::uint32_t size, std::string origin)
    : origin_(std::move(origin)), texts_(size), types_(size, LLAMA_TOKEN_TYPE_UNUSED) {}

void TokenTable::set(const Json& id, const std::string& text, llama_token_type type) {
  const std::optional<Token> token = row(id);
  if (!token) {
    throw InputError(fmt::format("{}: the token {} has the id {}, but vocab_size is {}", origin_,
                                 excerpt(text), excerpt(id), texts_.size()));
  }
  if (text.empty() || text.find('\0') != std::string::npos) {
    refuse_import(fmt::format("the tokenizer's token {}, which is {}", *token, excerpt(text)));
  }
  const auto index = static_cast<std::size_t>(*token);
  if (!texts_[index].empty() && texts_[index] != text) {
    throw InputError(fmt::format("{}: the tokens {} and {} share the id {}", origin_,
                                 excerpt(texts_[index]), excerpt(text), *token));
  }
  if (const Token first = ids_.emplace(text, *token).first->second; first != *token) {
    throw InputError(fmt::format("{}: the token {} has two ids, {} and {}", origin_, excerpt(text),
                                 first, *token));
  }
  texts_[index] = text;
  types_[index] = type;
}

std::optional<Token> TokenTable::find(const std::string& text) const {
  const auto found = ids_.find(text);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Token> TokenTable::row(const Json& id) const {
  const bool valid = id.is_number_integer() && id.get<std::uint64_t>() < texts_.size();
  return valid ? std::optional(id.get<Token>()) : std::nullopt;
}

void TokenTable::write(GgufWriter& writer) const {
  std::vector<std::string> texts = texts_;
  for (std::size_t id = 0; id < texts.size(); ++id) {
    // llama.cpp aborts if two tokens have the same text.
    for (std::string name = fmt::format("[PAD{}]", id); texts[id].empty(); name += '_') {
      if (!ids_.contains(name)) {
        texts[id] = name;
      }
    }
  }
  writer.set("tokenizer.ggml.tokens", texts);
  writer.set("tokenizer.ggml.token_type", types_);
}

}  // namespace nextok::model
