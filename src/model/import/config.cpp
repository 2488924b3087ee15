#include "model/import/config.h"

#include <fmt/format.h>

#include <algorithm>

namespace nextok::model {
namespace {

constexpr std::uint32_t kMaxVocabulary = (1U << 20U) - 1;  // The longest row of logits.
constexpr std::uint32_t kMaxLayers = 512;                  // llama.cpp aborts beyond this.
constexpr std::uint32_t kMaxHeadSize = 65536;              // The GGUF reader's limit.

}  // namespace

void Config::set_defaults(std::string_view defaults) {
  const Json parsed = Json::parse(defaults);
  for (const auto& [key, value] : parsed.items()) {
    if (!has(key)) {
      values_[key] = value;
    }
  }
}

std::uint32_t Config::count_or_zero(std::string_view key) const {
  return (*this)[key] == 0 ? 0 : count(key, 0);
}

json::Fields Config::section(const json::Fields& parent, std::string_view key) const {
  if (parent.has(key) && !parent[key].is_object()) {
    parent.reject(key, "an object");
  }
  return {parent[key], fmt::format("{}: {}", origin_, key)};
}

std::optional<std::vector<bool>> Config::layers_of_type(
    std::initializer_list<std::string_view> marked, std::uint32_t layers) const {
  if (!has("layer_types")) {
    return std::nullopt;
  }
  std::vector<bool> flags;
  for (const Json& type : (*this)["layer_types"]) {
    flags.push_back(type.is_string() && std::ranges::count(marked, type.get<std::string>()) != 0);
    if (!flags.back() && type != "full_attention" && type != "attention") {
      refuse_import(fmt::format("the layer type {}", excerpt(type)));
    }
  }
  // A model that was cut down to fewer layers may keep its list. That is harmless if they are
  // alike.
  if (flags.size() != layers && std::ranges::count(flags, true) != 0) {
    reject("layer_types", fmt::format("a list of {} types", layers));
  }
  flags.resize(layers);
  return flags;
}

void Config::refuse_if(std::string_view key) const {
  if (flag(key)) {
    refuse_import(fmt::format("a model with {}", key));
  }
}

void Config::allow_only(std::string_view key, std::initializer_list<Json> allowed) const {
  if (has(key) && std::ranges::count(allowed, (*this)[key]) == 0) {
    refuse_import(fmt::format("a model with {} {}", key, excerpt((*this)[key])));
  }
}

Dimensions read_dimensions(const Config& config) {
  return read_dimensions(config, config.count("intermediate_size"));
}

Dimensions read_dimensions(const Config& config, std::uint32_t feed_forward) {
  Dimensions d;
  d.vocabulary = config.count("vocab_size");
  d.context = config.count("max_position_embeddings");
  d.layers = config.count("num_hidden_layers");
  d.hidden = config.count("hidden_size");
  d.feed_forward = feed_forward;
  d.heads = config.count("num_attention_heads");
  d.kv_heads = config.count("num_key_value_heads", d.heads);
  d.head_size = config.count("head_dim", d.hidden / d.heads);
  d.norm_epsilon = config.positive("rms_norm_eps", 1e-6);
  if (d.vocabulary > kMaxVocabulary) {
    config.reject("vocab_size", fmt::format("at most {}", kMaxVocabulary));
  }
  if (d.layers > kMaxLayers) {
    config.reject("num_hidden_layers", fmt::format("at most {}", kMaxLayers));
  }
  if (d.heads % d.kv_heads != 0) {
    config.reject("num_key_value_heads", fmt::format("a divisor of {} heads", d.heads));
  }
  check_heads(d);
  return d;
}

void check_heads(const Dimensions& dimensions) {
  const std::uint32_t size = dimensions.head_size;
  if (size == 0 || size % 2 != 0 || size > kMaxHeadSize) {
    refuse_import(fmt::format("attention heads of size {}", size));
  }
  if (dimensions.heads % dimensions.kv_heads != 0) {
    refuse_import(fmt::format("{} attention heads that share {} key heads", dimensions.heads,
                              dimensions.kv_heads));
  }
}

std::vector<bool> all_but_every(std::uint32_t period, std::uint32_t layers) {
  std::vector<bool> flags;
  for (std::uint32_t layer = 1; layer <= layers; ++layer) {
    flags.push_back(layer % period != 0);
  }
  return flags;
}

}  // namespace nextok::model
