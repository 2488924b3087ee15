#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "nextok/token.h"

namespace nextok::model {

class GgufWriter;

// What a checkpoint says that the standard GGUF keys cannot. Most checkpoints need none of it.
struct Supplement {
  // Each variable of the template, such as mask_token, and then its spelling. Nothing if the ids in
  // the GGUF give the same variables.
  std::vector<std::string> template_tokens;
  std::vector<Token> suppress_tokens;
  bool adds_bos = false;  // Whatever the post-processor does.

  [[nodiscard]] bool empty() const {
    return template_tokens.empty() && suppress_tokens.empty() && !adds_bos;
  }
};

Supplement read_supplement(const std::filesystem::path& folder);

// After all other keys, since a snapshot's fingerprint leaves out only the last ones.
void write_supplement(const Supplement& supplement, GgufWriter& writer);

}  // namespace nextok::model
