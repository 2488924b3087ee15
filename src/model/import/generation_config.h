#pragma once

#include <filesystem>

#include "gguf/writer.h"

namespace nextok::model {

// Sets the card's keys from generation_config.json, if there is one. What no setting can take is
// kept as text, so that read_card() warns of it each time the model is used.
void write_generation_config(const std::filesystem::path& folder, gguf::Writer& writer);

}  // namespace nextok::model
