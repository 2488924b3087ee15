#pragma once

#include <filesystem>

#include "model/reporter.h"
#include "model/source.h"

namespace nextok::model {

// Throws an InputError if config.json in `folder` describes a model that an import cannot map
// exactly. Reads no other file, so that a download can be refused before the weights are fetched.
void check_importable(const std::filesystem::path& folder);

// The GGUF file for the safetensors checkpoint in `folder`, imported unless the cache holds it.
// Reads config.json, generation_config.json, tokenizer.json, tokenizer_config.json,
// special_tokens_map.json, the chat templates, and model.safetensors or
// model.safetensors.index.json with the shards that it names.
std::filesystem::path import_checkpoint(const std::filesystem::path& folder, WeightType weights,
                                        const Reporter& reporter);

}  // namespace nextok::model
