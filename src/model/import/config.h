#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "gguf/writer.h"

namespace nextok::model {

// Llama 3.1's rope scaling, which slows only the low frequencies.
struct Llama3Scaling {
  double factor = 1;
  double low_frequency_factor = 1;
  double high_frequency_factor = 1;
  double original_context = 1;
};

// What config.json says of a model that can be imported.
struct CheckpointConfig {
  std::string architecture;  // llama, qwen2 or qwen3, to transformers and to llama.cpp alike.
  std::uint32_t vocabulary = 0;
  std::uint32_t context = 0;
  std::uint32_t layers = 0;
  std::uint32_t hidden = 0;
  std::uint32_t feed_forward = 0;
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_size = 0;
  double norm_epsilon = 0;
  double rope_base = 0;
  std::optional<double> linear_scaling;
  std::optional<Llama3Scaling> llama3_scaling;
  bool tied_embeddings = false;
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool feed_forward_bias = false;
};

CheckpointConfig read_checkpoint_config(const std::filesystem::path& folder);

void write_config(const CheckpointConfig& config, gguf::Writer& writer);

// What each rotary frequency is divided by under `config.llama3_scaling`; empty without it.
std::vector<float> rope_divisors(const CheckpointConfig& config);

}  // namespace nextok::model
