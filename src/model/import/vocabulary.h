#pragma once

#include <cstdint>
#include <filesystem>

namespace nextok::model {

class GgufWriter;

// Sets the keys of the checkpoint's tokenizer, padded to `size` tokens, and its special tokens, end
// tokens and chat templates.
void write_vocabulary(const std::filesystem::path& folder, std::uint32_t size, GgufWriter& writer);

}  // namespace nextok::model
