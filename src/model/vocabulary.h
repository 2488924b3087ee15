#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "model/tokenizer.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::model {

// The text of each control or user-defined token. The tokenizer must outlive the result.
std::set<std::string_view> added_tokens(const Tokenizer& tokenizer);

// The variables of a chat template that hold a special token, such as bos_token, and their
// spellings.
std::map<std::string, std::string> template_tokens_of(const GgufFile& file,
                                                      const Tokenizer& tokenizer);

// What decoding needs of a tokenizer. The control tokens in `as_text` may be picked, as text.
Vocabulary vocabulary_of(const Tokenizer& tokenizer, const RegionMarkers& markers,
                         std::span<const std::string_view> as_text = {});

}  // namespace nextok::model
