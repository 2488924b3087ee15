#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "gguf/file.h"
#include "tokenizer/pipeline.h"

namespace nextok::model {

// The text of each control or user-defined token. The tokenizer must outlive the result.
std::set<std::string_view> added_tokens(const tokenizer::Pipeline& tokenizer);

// The variables of a chat template that hold a special token, such as bos_token, and their
// spellings.
std::map<std::string, std::string> template_tokens_of(const gguf::File& file,
                                                      const tokenizer::Pipeline& tokenizer);

}  // namespace nextok::model
