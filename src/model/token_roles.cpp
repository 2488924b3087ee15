// Tokenizer::assign_roles(), which corrects the roles that llama.cpp gives to tokens.

#include <llama.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model/import/keys.h"
#include "model/tokenizer.h"

namespace nextok::model {
namespace {

// The spellings that llama.cpp takes for end tokens, but that ordinary text may hold. Its others,
// such as <|im_end|>, are real end tokens that some converters gave the wrong type.
constexpr auto kOrdinarySpellings = std::to_array<std::string_view>(
    {"</s>", "<eos>", "<EOT>", "[EOT]", "[EOS]", "<PAD>", "[PAD]", "<REPO>"});

// The text before and after a placeholder's number. llama.cpp names an empty token [EMPTY_N].
constexpr auto kPlaceholders = std::to_array<std::pair<std::string_view, char>>(
    {{"<unused", '>'}, {"<dummy", '>'}, {"[PAD", ']'}, {"[EMPTY_", ']'}});

bool is_in_a_template(const GgufFile& file, std::string_view spelling) {
  return std::ranges::any_of(
      std::array{"tokenizer.chat_template", "tokenizer.chat_template.tool_use"},
      [&](const char* key) {
        const auto* source = std::get_if<std::string>(file.find(key));
        return source != nullptr && source->find(spelling) != std::string::npos;
      });
}

bool has_a_role(const GgufFile& file, Token token) {
  return std::ranges::any_of(file.metadata(), [&](const auto& entry) {
    const auto* id = std::get_if<std::int64_t>(&entry.second);
    return entry.first.ends_with("_token_id") && id != nullptr && *id == token;
  });
}

// llama.cpp takes some tokens for end tokens by their spelling alone, such as </s>, which is also
// an HTML tag. Returns the token's kind if nothing in the file bears that guess out.
std::optional<TokenKind> kind_if_no_end(const GgufFile& file, Token token,
                                        std::string_view spelling) {
  const auto* types =
      std::get_if<std::vector<std::int64_t>>(file.find("tokenizer.ggml.token_type"));
  if (types == nullptr || std::ranges::count(kOrdinarySpellings, spelling) == 0 ||
      has_a_role(file, token) || is_in_a_template(file, spelling)) {
    return std::nullopt;
  }
  switch (types->at(static_cast<std::size_t>(token))) {
    case LLAMA_TOKEN_TYPE_NORMAL:
      return TokenKind::normal;
    case LLAMA_TOKEN_TYPE_USER_DEFINED:
      return TokenKind::user_defined;
    default:
      return std::nullopt;
  }
}

// Whether a token only holds a place in the vocabulary, as <unused32> does, whatever its type.
bool is_placeholder(const GgufFile& file, std::string_view spelling) {
  const auto matches = [&](const auto& form) {
    const auto& [start, end] = form;
    return spelling.starts_with(start) && spelling.ends_with(end) &&
           spelling.size() > start.size() + 1 &&
           spelling.find_first_not_of("0123456789", start.size()) == spelling.size() - 1;
  };
  // A fine-tuned model may have given it a meaning.
  return std::ranges::any_of(kPlaceholders, matches) && !is_in_a_template(file, spelling);
}

}  // namespace

void Tokenizer::assign_roles(const GgufFile& file, std::span<const Token> end_tokens) {
  const llama_vocab* vocab = llama_model_get_vocab(model_.get());
  for (Token token = 0; std::cmp_less(token, size()); ++token) {
    Entry& own = entries_[static_cast<std::size_t>(token)];
    if (token == llama_vocab_eos(vocab) || std::ranges::count(end_tokens, token) != 0) {
      own.ends_generation = true;
    } else if (!own.ends_generation) {
      own.is_suppressed = is_placeholder(file, own.bytes);
    } else if (const std::optional<TokenKind> kind = kind_if_no_end(file, token, own.bytes)) {
      own.kind = *kind;
      own.ends_generation = false;
      // SentencePiece's tokens do not give back their text, so it could not be encoded again.
      if (kind == TokenKind::normal && llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_BPE) {
        false_markers_.push_back(token);
      }
    }
  }
  for (const char* key : {kStandardSuppressKey, kSuppressTokensKey}) {
    for (const std::int64_t id : file.integers(key).value_or(std::vector<std::int64_t>())) {
      // An id past the vocabulary is never picked.
      if (id >= 0 && std::cmp_less(id, size())) {
        entries_[static_cast<std::size_t>(id)].is_suppressed = true;
      }
    }
  }
}

}  // namespace nextok::model
