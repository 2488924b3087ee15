#pragma once

#include <optional>
#include <string_view>

#include "model/gguf_file.h"
#include "model/tokenizer.h"

// Corrections to the roles that llama.cpp gives to tokens.
namespace nextok::model {

// llama.cpp takes some tokens for end tokens by their spelling alone, such as </s>, which is also
// an HTML tag. Returns the token's kind if nothing in the file bears that guess out.
std::optional<TokenKind> kind_if_no_end(const GgufFile& file, Token token,
                                        std::string_view spelling);

// Whether a token only holds a place in the vocabulary, as <unused32> does, whatever its type.
bool is_placeholder(const GgufFile& file, std::string_view spelling);

}  // namespace nextok::model
