#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "gguf/file.h"
#include "tokenizer/definition.h"

// The readers throw InputError for a damaged file, and Unsupported.
namespace nextok::tokenizer {

// For a tokenizer that we lack, this sets Definition::unsupported and does not throw.
Definition read_gguf(const gguf::File& file);

// Whether the path is for read_checkpoint(), and not a GGUF.
bool is_checkpoint(const std::filesystem::path& path);

// Reads a tokenizer.json or a tokenizer.model, or a folder's, with what the configuration files
// beside it add. If `size` is not 0, the vocabulary is padded to it and may not pass it.
Definition read_checkpoint(const std::filesystem::path& given, std::size_t size = 0);

// A folder's tokenizer_config.json, with what special_tokens_map.json adds to it.
nlohmann::json read_settings(const std::filesystem::path& folder);

// Whether those settings ask for BOS, whatever tokenizer.json does.
bool asks_for_bos(const nlohmann::json& settings);

// A token is named by its text, or by an object with the text under "content". Empty for neither.
std::string token_text(const nlohmann::json& token);

}  // namespace nextok::tokenizer
