#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/tokenizer.h"
#include "nextok/decode/vocabulary.h"

namespace nextok::model {

// The markers of reasoning and tool calls: those of the known formats that the tokenizer has tokens
// for, or that the source of the chat template uses, however the tokenizer spells them.
RegionMarkers markers_of(const Tokenizer& tokenizer, std::string_view chat_template);

// The variables of a chat template that hold a special token, such as bos_token, and their
// spellings.
std::map<std::string, std::string> template_tokens_of(const GgufFile& file,
                                                      const Tokenizer& tokenizer);

// What decoding needs of a tokenizer.
Vocabulary vocabulary_of(const Tokenizer& tokenizer, const RegionMarkers& markers);

}  // namespace nextok::model
