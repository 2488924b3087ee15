#include <fmt/format.h>

#include <algorithm>

#include "model/import/common.h"
#include "model/import/weights.h"

namespace nextok::model {
namespace {

bool same_values(const StoredTensor& a, const StoredTensor& b) {
  if (a.shape != b.shape) {
    return false;
  }
  TensorReader first(a);
  TensorReader second(b);
  std::vector<float> first_row(a.shape.back());
  std::vector<float> second_row(a.shape.back());
  for (std::uint64_t row = 0; row < a.shape.front(); ++row) {
    first.read(first_row);
    second.read(second_row);
    if (first_row != second_row) {
      return false;
    }
  }
  return true;
}

class Planner {
 public:
  Planner(const CheckpointConfig& config, StoredTensors stored)
      : config_(config), unclaimed_(std::move(stored)) {}

  std::vector<PlannedTensor> plan() && {
    claim("model.embed_tokens.weight", "token_embd.weight", {config_.vocabulary, config_.hidden});
    for (std::uint32_t layer = 0; layer < config_.layers; ++layer) {
      claim_layer(fmt::format("model.layers.{}.", layer), fmt::format("blk.{}.", layer));
    }
    claim("model.norm.weight", "output_norm.weight", {config_.hidden});
    claim_output();
    for (const auto& [name, tensor] : unclaimed_) {
      // Old checkpoints store the rotary frequencies, which transformers recomputes as well.
      if (!name.ends_with(".rotary_emb.inv_freq")) {
        refuse_import(fmt::format("the tensor {}, which this {} model has no place for",
                                  excerpt(name), config_.architecture));
      }
    }
    return std::move(plan_);
  }

 private:
  void claim(const std::string& from, const std::string& to,
             const std::vector<std::uint64_t>& shape, std::uint32_t interleaved_head = 0) {
    auto entry = unclaimed_.extract(from);
    if (entry.empty()) {
      throw InputError(
          fmt::format("the checkpoint lacks the tensor {}, which config.json calls for", from));
    }
    if (entry.mapped().shape != shape) {
      throw InputError(fmt::format("{}: {} has the shape {}, but config.json calls for {}",
                                   entry.mapped().file.string(), from,
                                   excerpt(entry.mapped().shape), excerpt(shape)));
    }
    plan_.push_back({to, std::move(entry.mapped()), interleaved_head});
  }

  void claim_linear(const std::string& from, const std::string& to, std::uint64_t outputs,
                    std::uint64_t inputs, bool bias, std::uint32_t interleaved_head = 0) {
    claim(from + ".weight", to + ".weight", {outputs, inputs}, interleaved_head);
    if (bias) {
      claim(from + ".bias", to + ".bias", {outputs}, interleaved_head);
    }
  }

  void claim_layer(const std::string& from, const std::string& to) {
    const CheckpointConfig& c = config_;
    const std::uint64_t queries = std::uint64_t{c.heads} * c.head_size;
    const std::uint64_t keys = std::uint64_t{c.kv_heads} * c.head_size;
    // transformers rotates element i of a head with i + size / 2. llama.cpp does so for Qwen, but
    // for Llama it rotates neighbours.
    const std::uint32_t rotary = c.architecture == "llama" ? c.head_size : 0;
    const std::string attention = from + "self_attn.";
    claim(from + "input_layernorm.weight", to + "attn_norm.weight", {c.hidden});
    claim_linear(attention + "q_proj", to + "attn_q", queries, c.hidden, c.qkv_bias, rotary);
    claim_linear(attention + "k_proj", to + "attn_k", keys, c.hidden, c.qkv_bias, rotary);
    claim_linear(attention + "v_proj", to + "attn_v", keys, c.hidden, c.qkv_bias);
    claim_linear(attention + "o_proj", to + "attn_output", c.hidden, queries,
                 c.attention_output_bias);
    if (c.architecture == "qwen3") {
      claim(attention + "q_norm.weight", to + "attn_q_norm.weight", {c.head_size});
      claim(attention + "k_norm.weight", to + "attn_k_norm.weight", {c.head_size});
    }
    const bool bias = c.feed_forward_bias;
    claim(from + "post_attention_layernorm.weight", to + "ffn_norm.weight", {c.hidden});
    claim_linear(from + "mlp.gate_proj", to + "ffn_gate", c.feed_forward, c.hidden, bias);
    claim_linear(from + "mlp.up_proj", to + "ffn_up", c.feed_forward, c.hidden, bias);
    claim_linear(from + "mlp.down_proj", to + "ffn_down", c.hidden, c.feed_forward, bias);
  }

  // A GGUF without output.weight is tied. Some tied checkpoints store a copy all the same; one that
  // stores other values is not tied, whatever config.json says.
  void claim_output() {
    const std::string name = "lm_head.weight";
    const auto head = unclaimed_.find(name);
    if (config_.tied_embeddings &&
        (head == unclaimed_.end() || same_values(plan_.front().source, head->second))) {
      unclaimed_.erase(name);
    } else {
      claim(name, "output.weight", {config_.vocabulary, config_.hidden});
    }
  }

  const CheckpointConfig& config_;
  StoredTensors unclaimed_;
  std::vector<PlannedTensor> plan_;
};

}  // namespace

std::vector<PlannedTensor> plan_tensors(const CheckpointConfig& config, StoredTensors stored) {
  return Planner(config, std::move(stored)).plan();
}

}  // namespace nextok::model
