#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "model/reporter.h"

namespace nextok::model {

// The type in which an import stores a checkpoint's matrices.
enum class WeightType : std::uint8_t { q8_0, f16, f32 };

// The GGUF file for a model's name: a GGUF file, a folder with a safetensors checkpoint, or a
// hub::Name. Downloads and imports what the caches lack.
// `weights` is q8_0 when not given, and is refused for a model that is a GGUF already.
std::filesystem::path resolve(std::string_view name, std::optional<WeightType> weights,
                              const Reporter& reporter);

}  // namespace nextok::model
