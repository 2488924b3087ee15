#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tokenizer/definition.h"
#include "tokenizer/read/token_list.h"

// The two formats of a checkpoint's tokenizer, for read_checkpoint(). Each reader gives its tokens
// to the list, and all else to the definition.
namespace nextok::tokenizer {

struct CheckpointFile {
  std::shared_ptr<const void> texts;     // Owns what the list's tokens point to.
  int normalized_options = kNormalized;  // As for TokenList::add().
  // What the file puts before and after each text.
  std::vector<std::int64_t> leading_ids = {};
  std::vector<std::int64_t> trailing_ids = {};
  std::map<std::string, std::string> roles = {};  // As in {"eos_token": "</s>"}.
};

CheckpointFile read_tokenizer_json(const std::filesystem::path& path, TokenList& tokens,
                                   Definition& out);

CheckpointFile read_sentencepiece_model(const std::filesystem::path& path, TokenList& tokens,
                                        Definition& out);

// The steps of a tokenizer.json around its vocabulary. `tokenizer` need not have the vocabulary or
// the merges.
CheckpointFile read_json_pipeline(const nlohmann::json& tokenizer, Definition& out);

}  // namespace nextok::tokenizer
