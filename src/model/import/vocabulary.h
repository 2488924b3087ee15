#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace nextok::model {

class GgufWriter;

// Sets the keys of the checkpoint's tokenizer, padded to `size` tokens, and its special tokens, end
// tokens and chat templates.
void write_vocabulary(const std::filesystem::path& folder, std::uint32_t size, GgufWriter& writer);

// tokenizer_config.json, with what special_tokens_map.json adds to it.
nlohmann::json read_tokenizer_settings(const std::filesystem::path& folder);

// A token is named by its text, or by an object with the text under "content". Empty for neither.
std::string token_text(const nlohmann::json& token);

}  // namespace nextok::model
