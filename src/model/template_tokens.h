#pragma once

#include <map>
#include <string>

#include "gguf/file.h"
#include "tokenizer/pipeline.h"

namespace nextok::model {

// The variables of a chat template that hold a special token, such as bos_token, and their
// spellings.
std::map<std::string, std::string> template_tokens_of(const gguf::File& file,
                                                      const tokenizer::Pipeline& tokenizer);

}  // namespace nextok::model
