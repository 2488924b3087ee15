#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "nextok/token.h"

#include "gguf/writer.h"

namespace nextok::model {

// What a checkpoint says that the standard GGUF keys cannot. Most checkpoints need none of it.
struct Supplement {
  // Each variable of the template, such as mask_token, and then its spelling. Nothing if the ids in
  // the GGUF give the same variables.
  std::vector<std::string> template_tokens;
  std::vector<Token> suppress_tokens;
  bool adds_bos = false;  // Regardless of the tokenizer's post-processor.

  [[nodiscard]] bool empty() const {
    return template_tokens.empty() && suppress_tokens.empty() && !adds_bos;
  }
};

Supplement read_supplement(const std::filesystem::path& folder);

// Call this after all other keys are set: a snapshot's fingerprint skips these keys only if they
// come last.
void write_supplement(const Supplement& supplement, gguf::Writer& writer);

}  // namespace nextok::model
