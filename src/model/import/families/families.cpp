#include "model/import/families/families.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace nextok::model {
namespace {

struct Family {
  std::string_view model_type;
  std::string_view model_class;
  ModelMap (*map)(Config&);
};

constexpr auto kFamilies = std::to_array<Family>({
    {"gemma3_text", "Gemma3ForCausalLM", map_gemma3},
    {"gemma4_text", "Gemma4ForCausalLM", map_gemma4},
    {"gemma4_unified_text", "Gemma4UnifiedForCausalLM", map_gemma4_unified},
    {"granite", "GraniteForCausalLM", map_granite},
    {"granitemoehybrid", "GraniteMoeHybridForCausalLM", map_granite_hybrid},
    {"lfm2", "Lfm2ForCausalLM", map_lfm2},
    {"llama", "LlamaForCausalLM", map_llama},
    {"ministral3", "Ministral3ForCausalLM", map_ministral3},
    {"mistral", "MistralForCausalLM", map_mistral},
    {"phi3", "Phi3ForCausalLM", map_phi3},
    {"qwen2", "Qwen2ForCausalLM", map_qwen2},
    {"qwen3", "Qwen3ForCausalLM", map_qwen3},
    {"qwen3_5_moe_text", "Qwen3_5MoeForCausalLM", map_qwen3_5_moe},
    {"qwen3_5_text", "Qwen3_5ForCausalLM", map_qwen3_5},
    {"qwen3_moe", "Qwen3MoeForCausalLM", map_qwen3_moe},
    {"smollm3", "SmolLM3ForCausalLM", map_smollm3},
});

// A multimodal model, which has one of the families under text_config.
struct Wrapper {
  std::string_view model_type;
  std::string_view model_class;
  std::string_view text_type;  // Unless text_config names one.
  bool ties_by_default;
};

constexpr auto kWrappers = std::to_array<Wrapper>({
    {"gemma3", "Gemma3ForConditionalGeneration", "gemma3_text", true},
    {"gemma4", "Gemma4ForConditionalGeneration", "gemma4_text", true},
    {"gemma4_unified", "Gemma4UnifiedForConditionalGeneration", "gemma4_unified_text", true},
    {"lfm2_vl", "Lfm2VlForConditionalGeneration", "lfm2", true},
    {"mistral3", "Mistral3ForConditionalGeneration", "mistral", true},
    {"qwen3_5", "Qwen3_5ForConditionalGeneration", "qwen3_5_text", false},
    {"qwen3_5_moe", "Qwen3_5MoeForConditionalGeneration", "qwen3_5_moe_text", false},
});

// The modules for images and sound. Their names may start with "model.".
constexpr std::array kOtherModalities = {
    "audio_tower.",     "embed_audio.",  "embed_vision.", "multi_modal_projector.",
    "vision_embedder.", "vision_tower.", "visual."};

// The row of `table` for a model_type, if the model is of the class that generates text.
template <class Row, std::size_t kRows>
const Row* find_type(const std::array<Row, kRows>& table, const Json& type, const Json& classes) {
  for (const Row& row : table) {
    if (type == Json(row.model_type) &&
        (classes.empty() || classes == Json::array({row.model_class}))) {
      return &row;
    }
  }
  return nullptr;
}

const Family& find_family(const Json& type, const Json& classes) {
  if (const Family* family = find_type(kFamilies, type, classes)) {
    return *family;
  }
  std::vector<std::string_view> known(kFamilies.size());
  std::ranges::transform(kFamilies, known.begin(), &Family::model_type);
  refuse_import(fmt::format(
      "the architecture {}{}: only text generators of the types {} map", excerpt(type),
      classes.empty() ? "" : fmt::format(" {}", excerpt(classes)), fmt::join(known, ", ")));
}

void refuse_common_features(const Config& config) {
  for (const char* key : {"quantization_config", "quantization"}) {
    if (config.has(key)) {
      const Json& method = member(config[key], "quant_method");
      refuse_import(fmt::format("a quantized checkpoint ({} {})", key,
                                excerpt(method.is_null() ? config[key] : method)));
    }
  }
  config.refuse_if("rope_interleaved");
  config.allow_only("is_causal", {true});
}

ModelMap map_text_model(const Family& family, Config& config, const StoredTensors& stored) {
  refuse_common_features(config);
  config.has_mtp_tensors = std::ranges::any_of(stored, [](const auto& entry) {
    return entry.first.starts_with("mtp.") || entry.first.starts_with("model.mtp.");
  });
  ModelMap model = family.map(config);
  model.tied_embeddings = model.tied_embeddings || config.flag("tie_word_embeddings");
  return model;
}

}  // namespace

ModelMap map_checkpoint(const std::filesystem::path& folder, const StoredTensors& stored) {
  const std::filesystem::path path = folder / "config.json";
  Json values = json::read_object(path);
  Config config(values, path.string());
  if (!config["model_type"].is_string()) {
    config.reject("model_type", "a string");
  }
  if (std::filesystem::exists(folder / "hadamard_packing.json")) {
    refuse_import("weights that need a Hadamard transform (hadamard_packing.json)");
  }
  const Wrapper* wrapper = find_type(kWrappers, config["model_type"], config["architectures"]);
  if (wrapper == nullptr) {
    return map_text_model(find_family(config["model_type"], config["architectures"]), config,
                          stored);
  }

  refuse_common_features(config);
  if (!config["text_config"].is_object()) {
    config.reject("text_config", "an object");
  }
  Config text(values["text_config"], path.string() + ": text_config");
  text.is_multimodal = true;
  const Json type = text.has("model_type") ? text["model_type"] : Json(wrapper->text_type);
  ModelMap model = map_text_model(find_family(type, {}), text, stored);
  // transformers 4 goes by the text model's setting, and 5 by the wrapper's. An output matrix that
  // is stored wins over both.
  model.tied_embeddings |= config.has("tie_word_embeddings") ? config.flag("tie_word_embeddings")
                                                             : wrapper->ties_by_default;
  for (const std::string module : kOtherModalities) {
    model.left_out.insert(model.left_out.end(), {module, "model." + module});
  }
  return model;
}

}  // namespace nextok::model
