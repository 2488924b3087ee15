#include "model/import/families/rope.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nextok::model {
namespace {

// Settings that ask for a scaling but name none come back whole, to be refused by their text.
Json rope_type_of(const Json& parameters) {
  for (const char* key : {"rope_type", "type"}) {
    if (const Json& type = member(parameters, key); !type.is_null()) {
      return type;
    }
  }
  for (const auto& [key, value] : parameters.items()) {
    if (key != "rope_theta" && key != "partial_rotary_factor" && !key.starts_with("mrope_")) {
      return parameters;
    }
  }
  return "default";
}

Rope rope_at(const Config& config, const json::Fields& parent, std::string_view key, double base) {
  const json::Fields parameters = config.section(parent, key);
  const char* fraction = "partial_rotary_factor";
  return {parameters, rope_type_of(parent[key]), parameters.positive("rope_theta", base),
          parameters.positive(fraction, config.positive(fraction, 1))};
}

// Llama 3.1 slows only the low frequencies. The GGUF has what each one is divided by.
std::vector<float> llama3_divisors(const Rope& rope, const Dimensions& dimensions) {
  const json::Fields& given = rope.parameters;
  const double factor = given.positive("factor");
  const double low = given.positive("low_freq_factor");
  const double high = given.positive("high_freq_factor");
  const double context = given.positive("original_max_position_embeddings", dimensions.context);
  if (high < low) {
    given.reject("high_freq_factor", "at least low_freq_factor");
  }
  std::vector<float> divisors;
  for (std::uint32_t i = 0; i < dimensions.head_size; i += 2) {
    const double frequency = std::pow(rope.base, -static_cast<double>(i) / dimensions.head_size);
    const double rotations = context * frequency / (2 * std::numbers::pi);
    // A frequency with fewer than `low` rotations in the original context is scaled in full, one
    // with more than `high` is not scaled, and those between are blended.
    const double unscaled = rotations >= high ? 1 : std::max(0.0, (rotations - low) / (high - low));
    divisors.push_back(static_cast<float>(1 / (unscaled + (1 - unscaled) / factor)));
  }
  return divisors;
}

// transformers takes 0 for "not given" in YaRN's settings.
bool is_given(const json::Fields& parameters, std::string_view key) {
  return parameters.has(key) && parameters[key] != 0;
}

// What YaRN multiplies the rotated queries and keys by.
double yarn_attention_factor(const json::Fields& given, double factor) {
  const auto magnitude = [&](double weight) {
    return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1;
  };
  if (given.has("attention_factor")) {
    return given.positive("attention_factor");
  }
  if (is_given(given, "mscale") && is_given(given, "mscale_all_dim")) {
    return magnitude(given.positive("mscale")) / magnitude(given.positive("mscale_all_dim"));
  }
  return magnitude(1);
}

void add_yarn(ModelMap& model, const Config& config, const Rope& rope) {
  const json::Fields& given = rope.parameters;
  if (given.has("truncate") && !given.flag("truncate")) {
    refuse_import("YaRN with truncate false");
  }
  const std::uint32_t context = original_context(model, config, rope);
  const double factor =
      given.positive("factor", static_cast<double>(model.dimensions.context) / context);
  model.set("rope.scaling.type", std::string("yarn"));
  model.set("rope.scaling.factor", factor);
  model.set("rope.scaling.original_context_length", context);
  const double attention = yarn_attention_factor(given, factor);
  // llama.cpp reads no attention factor. For Ministral 3 it derives the same one from this key.
  if (model.architecture == "mistral3" && !given.has("attention_factor") && given["mscale"] == 1 &&
      is_given(given, "mscale_all_dim") && factor > 1) {
    model.set("rope.scaling.yarn_log_multiplier", given.positive("mscale_all_dim"));
  } else if (attention != 0.1 * std::log(factor) + 1) {
    model.set("rope.scaling.yarn_attn_factor", attention);
  }
  for (const std::string key : {"beta_fast", "beta_slow"}) {
    if (is_given(given, key)) {
      model.set("rope.scaling.yarn_" + key, given.positive(key));
    }
  }
}

}  // namespace

Rope read_rope(const Config& config) {
  const char* key = config["rope_scaling"].empty() ? "rope_parameters" : "rope_scaling";
  return rope_at(config, config, key, config.positive("rope_theta", 10000));
}

Rope read_rope(const Config& config, std::string_view layer_type, std::string_view base_key) {
  for (const auto& [key, value] : config["rope_parameters"].items()) {
    if (key != "full_attention" && key != "sliding_attention") {
      refuse_import(fmt::format("rope_parameters with {}, which is no layer type", excerpt(key)));
    }
  }
  Rope rope =
      rope_at(config, config.section("rope_parameters"), layer_type, config.positive(base_key));
  // transformers 4 has one rope_scaling, which is for full attention alone.
  if (layer_type == "full_attention" && !config["rope_scaling"].empty()) {
    return rope_at(config, config, "rope_scaling", rope.base);
  }
  return rope;
}

void add_rope(ModelMap& model, const Config& config, const Rope& rope) {
  model.set("rope.dimension_count", rotated_size(rope, model.dimensions.head_size));
  model.set("rope.freq_base", rope.base);
  if (rope.type == "linear") {
    model.set("rope.scaling.type", std::string("linear"));
    model.set("rope.scaling.factor", rope.parameters.positive("factor"));
  } else if (rope.type == "yarn") {
    add_yarn(model, config, rope);
  } else if (rope.type == "llama3" && model.architecture == "llama") {
    model.computed.push_back({"rope_freqs.weight", llama3_divisors(rope, model.dimensions)});
  } else if (rope.type != "default") {
    refuse_rope_type(model, rope);
  }
}

void add_rope(ModelMap& model, const Config& config) {
  const Rope rope = read_rope(config);
  refuse_partial_rotation(rope);
  add_rope(model, config, rope);
}

std::uint32_t rotated_size(const Rope& rope, std::uint32_t head_size) {
  const auto size = static_cast<std::uint32_t>(head_size * std::min(rope.fraction, 1.0));
  if (rope.fraction > 1 || size == 0 || size % 2 != 0) {
    refuse_import(
        fmt::format("partial_rotary_factor {} on heads of size {}", rope.fraction, head_size));
  }
  return size;
}

std::uint32_t original_context(const ModelMap& model, const Config& config, const Rope& rope) {
  const char* key = "original_max_position_embeddings";
  return config.count(key, rope.parameters.count(key, model.dimensions.context));
}

void refuse_partial_rotation(const Rope& rope) {
  if (rope.fraction != 1) {
    refuse_import(fmt::format("partial_rotary_factor {}", rope.fraction));
  }
}

void refuse_rope_type(const ModelMap& model, const Rope& rope) {
  refuse_import(fmt::format("the rope scaling {} for {}", excerpt(rope.type), model.architecture));
}

}  // namespace nextok::model
