#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "model/gguf_file.h"
#include "nextok/token.h"

namespace nextok::model {

// What a model's makers say of how to generate with it.
struct Card {
  nlohmann::json settings = nlohmann::json::object();  // Valid values, by sampling setting's name.
  std::vector<std::string> warnings;                   // One for each value that was dropped.
  std::vector<Token> end_tokens;                       // Beside those that the standard keys name.
};

// A card key that is unsupported or has an invalid value warns, and never fails.
Card read_card(const GgufFile& file);
// Throws InputError for a file that is no whole GGUF.
Card read_card(const std::filesystem::path& gguf);

}  // namespace nextok::model
