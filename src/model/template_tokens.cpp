#include "model/template_tokens.h"

#include <string>
#include <string_view>
#include <utility>

#include "gguf/keys.h"

namespace nextok::model {

std::map<std::string, std::string> template_tokens_of(const gguf::File& file,
                                                      const tokenizer::Pipeline& tokenizer) {
  std::map<std::string, std::string> spellings;
  if (const auto listed = file.strings(gguf::kTemplateTokensKey)) {
    for (std::size_t at = 0; at + 1 < listed->size(); at += 2) {
      if (const std::string_view spelling = (*listed)[at + 1]; !spelling.empty()) {
        spellings[std::string((*listed)[at])] = spelling;
      }
    }
    return spellings;
  }
  const tokenizer::NamedTokens& named = tokenizer.named();
  for (const auto& [name, token] :
       {std::pair("bos_token", named.bos), std::pair("eos_token", named.eos),
        std::pair("pad_token", named.pad), std::pair("unk_token", named.unk),
        std::pair("sep_token", named.sep), std::pair("mask_token", named.mask)}) {
    if (token) {
      spellings[name] = tokenizer.bytes(*token);
    }
  }
  return spellings;
}

}  // namespace nextok::model
