#pragma once

#include <filesystem>

namespace nextok::model {

class GgufWriter;

// Sets the card's keys from generation_config.json, if there is one. What no setting can take is
// kept as text, so that read_card() warns of it each time the model is used.
void write_generation_config(const std::filesystem::path& folder, GgufWriter& writer);

}  // namespace nextok::model
