#pragma once

#include <filesystem>

#include "model/import/model_map.h"
#include "model/import/safetensors.h"

namespace nextok::model {

// Maps the model that config.json in `folder` describes, or refuses it. `stored` only decides
// whether the optional parts are there, so it may be empty.
ModelMap map_checkpoint(const std::filesystem::path& folder, const StoredTensors& stored);

// Each family has a file in this folder, and a row of kFamilies in families.cpp.
ModelMap map_gemma3(Config& config);
ModelMap map_gemma4(Config& config);
ModelMap map_gemma4_unified(Config& config);
ModelMap map_granite(Config& config);
ModelMap map_granite_hybrid(Config& config);
ModelMap map_lfm2(Config& config);
ModelMap map_llama(Config& config);
ModelMap map_ministral3(Config& config);
ModelMap map_mistral(Config& config);
ModelMap map_phi3(Config& config);
ModelMap map_qwen2(Config& config);
ModelMap map_qwen3(Config& config);
ModelMap map_qwen3_moe(Config& config);
ModelMap map_qwen3_5(Config& config);
ModelMap map_qwen3_5_moe(Config& config);
ModelMap map_smollm3(Config& config);

}  // namespace nextok::model
