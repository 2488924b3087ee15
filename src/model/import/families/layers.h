#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/import/model_map.h"

// The parts that several families' layers are made of.
namespace nextok::model {

struct Attention {
  bool qkv_bias = false;
  bool output_bias = false;
  // transformers rotates element i of a head with i + size / 2. For Llama and its relatives
  // llama.cpp rotates neighbours, so the halves of their query and key heads are interleaved.
  bool rotates_neighbours = false;
  bool qk_norms = false;
  bool gated = false;  // Each query head is followed by a gate of the same size.
};

// self_attn, with its own keys and values.
void add_attention(Block& layer, const Attention& attention);

// mlp's gate, up and down matrices.
void add_mlp(Block& layer, std::uint64_t width, bool has_bias = false);

struct Experts {
  std::uint32_t count = 0;
  std::uint32_t width = 0;
};

// Sets the keys of a model that has experts in every layer.
Experts add_expert_keys(ModelMap& model, const Config& config);
// The router and the experts.
void add_experts(Block& layer, const Experts& experts);

// Sets the window of the layers that are marked, if any is. `size` is 0 for no window.
void add_window(ModelMap& model, std::uint32_t size, const std::vector<bool>& windowed);
// Gives every layer this window, and refuses layer_types that say otherwise.
void add_window_everywhere(ModelMap& model, const Config& config, std::uint32_t size);

// The last norm, and the output matrix.
void add_output(ModelMap& model, const std::string& norm = "model.norm",
                const std::string& gguf_norm = "output_norm");

// Every layer as Llama has it, and the output.
void add_llama_layers(ModelMap& model, const Attention& attention, bool mlp_bias = false);

// Llama's attention, with biases if attention_bias asks for them.
Attention llama_attention(const Config& config);

// Refuses a hidden_act other than SiLU.
void require_silu(const Config& config);

}  // namespace nextok::model
