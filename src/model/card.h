#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "gguf/file.h"

namespace nextok::model {

// The generation defaults that a model's makers recommend.
struct Card {
  nlohmann::json settings = nlohmann::json::object();  // Valid values, by sampling setting's name.
  std::vector<std::string> warnings;                   // One for each value that was dropped.
};

// A card key that is unsupported or has an invalid value warns, and never fails.
Card read_card(const gguf::File& file);

}  // namespace nextok::model
