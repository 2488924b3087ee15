#include "model/import/config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gguf/writer.h"
#include "model/import/common.h"

namespace nextok::model {
namespace {

constexpr std::uint32_t kMaxVocabulary = (1U << 20U) - 1;  // The longest row of logits.
constexpr std::uint32_t kMaxLayers = 512;                  // llama.cpp aborts beyond this.

std::string read_architecture(const json::Fields& fields) {
  const Json& type = fields["model_type"];
  const Json& classes = fields["architectures"];
  if (!type.is_string()) {
    fields.reject("model_type", "a string");
  }
  for (const auto& [name, model_class] :
       {std::pair{"llama", "LlamaForCausalLM"}, std::pair{"qwen2", "Qwen2ForCausalLM"},
        std::pair{"qwen3", "Qwen3ForCausalLM"}}) {
    if (type == name && (classes.empty() || classes == Json::array({model_class}))) {
      return name;
    }
  }
  refuse_import(
      fmt::format("the architecture {}{}: only llama, qwen2 and qwen3 text generators map",
                  excerpt(type), classes.empty() ? "" : fmt::format(" {}", excerpt(classes))));
}

void refuse_unmapped_features(const json::Fields& fields, const CheckpointConfig& config) {
  for (const char* key : {"quantization_config", "quantization"}) {
    if (fields.has(key)) {
      const Json& method = member(fields[key], "quant_method");
      refuse_import(fmt::format("a quantized checkpoint ({} {})", key,
                                excerpt(method.is_null() ? fields[key] : method)));
    }
  }
  if (const Json& activation = fields["hidden_act"];
      !activation.is_null() && activation != "silu" && activation != "swish") {
    refuse_import(fmt::format("the activation {}", excerpt(activation)));
  }
  if (fields.flag("rope_interleaved")) {
    refuse_import("a model with rope_interleaved");
  }
  for (const Json& type : fields["layer_types"]) {
    if (type != "full_attention") {
      refuse_import(fmt::format("the layer type {}", excerpt(type)));
    }
  }
  // Without layer_types, the layers from max_window_layers on have a sliding window. Llama has
  // none.
  const Json& first_sliding = fields["max_window_layers"];
  if (config.architecture != "llama" && fields.flag("use_sliding_window") &&
      !fields.has("layer_types") &&
      !(first_sliding.is_number() && first_sliding >= config.layers)) {
    refuse_import("sliding-window attention (use_sliding_window)");
  }
}

void read_sizes(const json::Fields& fields, CheckpointConfig& config) {
  const bool llama = config.architecture == "llama";
  config.vocabulary = fields.count("vocab_size");
  config.context = fields.count("max_position_embeddings", llama ? 2048 : 32768);
  config.layers = fields.count("num_hidden_layers");
  config.hidden = fields.count("hidden_size");
  config.feed_forward = fields.count("intermediate_size");
  config.heads = fields.count("num_attention_heads");
  config.kv_heads = fields.count("num_key_value_heads", config.heads);
  config.head_size =
      fields.count("head_dim", config.architecture == "qwen3" ? 128 : config.hidden / config.heads);
  if (config.vocabulary > kMaxVocabulary) {
    fields.reject("vocab_size", fmt::format("at most {}", kMaxVocabulary));
  }
  if (config.layers > kMaxLayers) {
    fields.reject("num_hidden_layers", fmt::format("at most {}", kMaxLayers));
  }
  if (config.heads % config.kv_heads != 0) {
    fields.reject("num_key_value_heads", fmt::format("a divisor of {} heads", config.heads));
  }
  if (config.head_size == 0 || config.head_size % 2 != 0) {
    refuse_import(fmt::format("attention heads of size {}", config.head_size));
  }
  if (config.architecture == "qwen2" &&
      std::uint64_t{config.head_size} * config.heads != config.hidden) {
    refuse_import(fmt::format("a qwen2 model whose head_dim {} is not hidden_size over its heads",
                              config.head_size));
  }
}

void read_biases(const json::Fields& fields, CheckpointConfig& config) {
  if (config.architecture == "llama") {
    config.qkv_bias = config.attention_output_bias = fields.flag("attention_bias");
    config.feed_forward_bias = fields.flag("mlp_bias");
  } else if (config.architecture == "qwen2") {
    config.qkv_bias = true;
  } else if (fields.flag("attention_bias")) {
    refuse_import("a qwen3 model with attention_bias");
  }
}

// transformers 4 writes rope_theta beside rope_scaling; 5 puts both into rope_parameters.
void read_rope(const json::Fields& fields, const std::string& origin, CheckpointConfig& config) {
  const char* key = fields["rope_scaling"].empty() ? "rope_parameters" : "rope_scaling";
  if (fields.has(key) && !fields[key].is_object()) {
    fields.reject(key, "an object");
  }
  const json::Fields rope(fields[key], origin + ": " + key);
  config.rope_base = rope.positive("rope_theta", fields.positive("rope_theta", 10000));
  for (const json::Fields* place : {&fields, &rope}) {
    if (place->positive("partial_rotary_factor", 1) != 1) {
      refuse_import("partial_rotary_factor " + excerpt((*place)["partial_rotary_factor"]));
    }
  }
  const Json& type = rope.has("rope_type") ? rope["rope_type"] : rope["type"];
  if (type == "linear") {
    config.linear_scaling = rope.positive("factor");
  } else if (type == "llama3" && config.architecture == "llama") {
    config.llama3_scaling = {rope.positive("factor"), rope.positive("low_freq_factor"),
                             rope.positive("high_freq_factor"),
                             rope.positive("original_max_position_embeddings", config.context)};
    if (rope["high_freq_factor"] < rope["low_freq_factor"]) {
      rope.reject("high_freq_factor", "at least low_freq_factor");
    }
  } else if (type.is_null() ? fields[key].size() > (rope.has("rope_theta") ? 1U : 0U)
                            : type != "default") {
    refuse_import(fmt::format("the rope scaling {} for {}",
                              excerpt(type.is_null() ? fields[key] : type), config.architecture));
  }
}

}  // namespace

CheckpointConfig read_checkpoint_config(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "config.json";
  const Json json = json::read_object(path);
  const json::Fields fields(json, path.string());
  CheckpointConfig config;
  config.architecture = read_architecture(fields);
  read_sizes(fields, config);
  refuse_unmapped_features(fields, config);
  read_biases(fields, config);
  read_rope(fields, path.string(), config);
  config.norm_epsilon = fields.positive("rms_norm_eps", 1e-6);
  config.tied_embeddings = fields.flag("tie_word_embeddings");
  return config;
}

void write_config(const CheckpointConfig& config, gguf::Writer& writer) {
  const auto set = [&](const char* key, const auto& value) {
    writer.set(config.architecture + "." + key, value);
  };
  writer.set("general.architecture", config.architecture);
  set("vocab_size", config.vocabulary);
  set("context_length", config.context);
  set("block_count", config.layers);
  set("embedding_length", config.hidden);
  set("feed_forward_length", config.feed_forward);
  set("attention.head_count", config.heads);
  set("attention.head_count_kv", config.kv_heads);
  set("attention.key_length", config.head_size);
  set("attention.value_length", config.head_size);
  set("attention.layer_norm_rms_epsilon", static_cast<float>(config.norm_epsilon));
  set("rope.dimension_count", config.head_size);
  set("rope.freq_base", static_cast<float>(config.rope_base));
  if (config.linear_scaling) {
    set("rope.scaling.type", std::string("linear"));
    set("rope.scaling.factor", static_cast<float>(*config.linear_scaling));
  }
}

std::vector<float> rope_divisors(const CheckpointConfig& config) {
  if (!config.llama3_scaling) {
    return {};
  }
  const auto& [factor, low, high, original_context] = *config.llama3_scaling;
  std::vector<float> divisors;
  for (std::uint32_t i = 0; i < config.head_size; i += 2) {
    const double frequency = std::pow(config.rope_base, -static_cast<double>(i) / config.head_size);
    const double rotations = original_context * frequency / (2 * std::numbers::pi);
    // A frequency with fewer than `low` rotations in the original context is scaled in full, one
    // with more than `high` is not scaled, and those between are blended.
    const double unscaled = rotations >= high ? 1 : std::max(0.0, (rotations - low) / (high - low));
    divisors.push_back(static_cast<float>(1 / (unscaled + (1 - unscaled) / factor)));
  }
  return divisors;
}

}  // namespace nextok::model
