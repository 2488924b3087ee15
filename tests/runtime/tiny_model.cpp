#include "runtime/tiny_model.h"

#include <string_view>
#include <vector>

namespace nextok::test {
namespace {

constexpr std::uint32_t kWidth = 32;
constexpr std::uint32_t kInner = 2 * kWidth;
constexpr std::uint32_t kLayers = 2;

using Shapes = std::map<std::string, std::vector<std::uint64_t>>;  // Columns, then any rows.

Shapes layer_shapes(const std::string& architecture, std::uint32_t layer) {
  if (architecture == "mamba") {
    return {{"attn_norm.weight", {kWidth}},
            {"ssm_in.weight", {kWidth, kInner + kInner}},
            {"ssm_conv1d.weight", {4, kInner}},
            {"ssm_conv1d.bias", {kInner}},
            {"ssm_x.weight", {kInner, 2 + 2 * 16}},
            {"ssm_dt.weight", {2, kInner}},
            {"ssm_dt.bias", {kInner}},
            {"ssm_a", {16, kInner}},
            {"ssm_d", {kInner}},
            {"ssm_out.weight", {kInner, kWidth}}};
  }
  Shapes shapes{{"attn_norm.weight", {kWidth}},        {"ffn_norm.weight", {kWidth}},
                {"attn_q.weight", {kWidth, kWidth}},   {"attn_k.weight", {kWidth, kWidth}},
                {"attn_v.weight", {kWidth, kWidth}},   {"attn_output.weight", {kWidth, kWidth}},
                {"ffn_gate.weight", {kWidth, kInner}}, {"ffn_up.weight", {kWidth, kInner}},
                {"ffn_down.weight", {kInner, kWidth}}};
  if (architecture == "gemma2") {
    shapes["post_attention_norm.weight"] = shapes["post_ffw_norm.weight"] = {kWidth};
  }
  if (architecture == "lfm2" && layer == 0) {
    std::erase_if(shapes, [](const auto& shape) {
      return shape.first.starts_with("attn_") && shape.first != "attn_norm.weight";
    });
    shapes.insert({{"shortconv.conv.weight", {3, kWidth}},
                   {"shortconv.in_proj.weight", {kWidth, kWidth + kInner}},
                   {"shortconv.out_proj.weight", {kWidth, kWidth}}});
  } else if (architecture == "lfm2") {
    shapes["attn_q_norm.weight"] = shapes["attn_k_norm.weight"] = {kWidth / 2};
  }
  return shapes;
}

Metadata hyperparameters(const std::string& architecture) {
  Metadata own{{"context_length", 1024U},
               {"embedding_length", kWidth},
               {"block_count", kLayers},
               {"attention.layer_norm_rms_epsilon", 1e-5F}};
  if (architecture == "mamba") {
    own.insert({{"ssm.conv_kernel", 4U},
                {"ssm.inner_size", kInner},
                {"ssm.state_size", 16U},
                {"ssm.time_step_rank", 2U}});
  } else {
    own.insert({{"feed_forward_length", kInner}, {"attention.head_count", 2U}});
  }
  if (architecture == "gemma2") {
    own["attention.sliding_window"] = 8U;
  }
  if (architecture == "lfm2") {
    own.insert(
        {{"shortconv.l_cache", 3U}, {"attention.head_count_kv", std::vector<std::int32_t>{0, 2}}});
  }
  Metadata all{{"general.architecture", architecture}, {"tokenizer.ggml.model", "llama"}};
  const std::string prefix = architecture + ".";
  for (const auto& [key, value] : own) {
    all[prefix + key] = value;
  }
  return all;
}

Metadata vocabulary() {
  // Types: 1 normal, 2 unknown, 3 control, 4 user-defined, 5 unused, 6 byte.
  std::vector<std::string> tokens{"<unk>", "<s>", "</s>"};
  std::vector<std::int32_t> types{2, 3, 3};
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (std::size_t byte = 0; byte < 256; ++byte) {
    tokens.push_back({'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'});
    types.push_back(6);
  }
  tokens.insert(tokens.end(), {"▁a", "b", "<think>", "[PAD262]"});
  types.insert(types.end(), {1, 1, 4, 5});
  return {{"tokenizer.ggml.tokens", tokens}, {"tokenizer.ggml.token_type", types}};
}

}  // namespace

Metadata tiny_metadata(const std::string& architecture, Metadata extra) {
  extra.merge(hyperparameters(architecture));
  extra.merge(vocabulary());
  return extra;
}

void write_tiny_model(const std::filesystem::path& path, const std::string& architecture,
                      const Metadata& extra) {
  Shapes shapes{
      {"token_embd.weight", {kWidth, kTinyVocabulary}},
      {architecture == "lfm2" ? "token_embd_norm.weight" : "output_norm.weight", {kWidth}}};
  for (std::uint32_t layer = 0; layer < kLayers; ++layer) {
    for (const auto& [name, shape] : layer_shapes(architecture, layer)) {
      shapes[std::string("blk.").append(std::to_string(layer)).append(".").append(name)] = shape;
    }
  }
  RandomTensors tensors;
  for (const auto& [name, shape] : shapes) {
    // Norms scale by about 1, and a recurrent state must decay.
    const float decay = name.ends_with("ssm_a") ? -1.0F : 0.0F;
    const float centre = name.ends_with("norm.weight") ? 1.0F : decay;
    tensors[name] = {.rows = shape.size() == 2 ? shape[1] : 1,
                     .columns = shape[0],
                     .deviation = 0.2F,
                     .mean = centre};
  }
  write_random_gguf(path, tiny_metadata(architecture, extra), tensors);
}

}  // namespace nextok::test
