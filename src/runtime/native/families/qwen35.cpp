// Qwen3.5, dense or with experts: gated delta nets, with gated attention in every fourth layer. The
// file's last layer may be a draft head.

#include <algorithm>

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {
namespace {

// Newer files join the projections that share an input, in two pairs.
std::pair<Projection, Projection> read_pair(const LayerFile& layer, std::string_view joined,
                                            std::string_view first, std::size_t first_rows,
                                            std::string_view second, std::size_t second_rows) {
  const std::size_t width = layer.file.model.width;
  if (!layer.has(joined)) {
    return {{layer.matrix(first, first_rows, width)}, {layer.matrix(second, second_rows, width)}};
  }
  const Matrix both = layer.matrix(joined, first_rows + second_rows, width);
  return {{both.slice(0, first_rows)}, {both.slice(first_rows, second_rows)}};
}

DeltaNet read_delta_net(const LayerFile& layer) {
  Keys& keys = layer.file.keys;
  const std::size_t values = keys.count("ssm.inner_size");
  DeltaNet net = {.key_heads = keys.count("ssm.group_count"),
                  .value_heads = keys.count("ssm.time_step_rank"),
                  .key_size = keys.count("ssm.state_size")};
  net.value_size = values / net.value_heads;
  if (values % net.value_heads != 0 || net.value_heads % net.key_heads != 0 ||
      std::max(net.key_size, net.value_size) > kv::kMaxHeadSize) {
    throw Unsupported(fmt::format("a delta net of {} values in {} heads, over {} keys of size {}",
                                  values, net.value_heads, net.key_heads, net.key_size));
  }
  const std::size_t channels = 2 * net.key_heads * net.key_size + values;
  std::tie(net.query_key_value, net.gate) =
      read_pair(layer, "attn_qkv_gate", "attn_qkv", channels, "attn_gate", values);
  std::tie(net.beta, net.alpha) =
      read_pair(layer, "ssm_beta_alpha", "ssm_beta", net.value_heads, "ssm_alpha", net.value_heads);
  net.convolution = read_convolution(layer, "ssm_conv1d", keys.count("ssm.conv_kernel"), channels);
  net.time_bias = layer.file.tensors.vector(layer.name_of("ssm_dt.bias"), net.value_heads);
  net.decay_rate = layer.file.tensors.vector(layer.name_of("ssm_a"), net.value_heads);
  if (!std::ranges::all_of(net.decay_rate, [](float rate) { return rate <= 0; })) {
    throw Unsupported("numbers above 0 in " + layer.name_of("ssm_a"));
  }
  net.norm = layer.vector("ssm_norm", net.value_size);
  net.output = layer.projection("ssm_out", layer.file.model.width, values);
  return net;
}

Layer read_dense_part(const LayerFile& layer) { return read_feed_forward(layer); }

Layer read_experts_and_shared(const LayerFile& layer) {
  const std::size_t width = layer.file.model.width;
  const std::size_t inner = layer.file.keys.count("expert_shared_feed_forward_length");
  Experts experts = read_experts(layer);
  experts.shared = {.gate = {layer.matrix("ffn_gate_shexp", inner, width)},
                    .up = {layer.matrix("ffn_up_shexp", inner, width)},
                    .down = {layer.matrix("ffn_down_shexp", width, inner)}};
  experts.shared_gate = {layer.matrix("ffn_gate_inp_shexp", 1, width)};
  return experts;
}

// All but its blocks. What the head lacks, it takes from the model.
DraftHead read_draft_head(const LayerFile& layer) {
  const Model& model = layer.file.model;
  const auto table_or = [&](std::string_view name, const Matrix& usual) {
    return layer.has(name) ? layer.matrix(name, model.vocabulary, model.width) : usual;
  };
  DraftHead head;
  head.token_norm = layer.norm("nextn.enorm");
  head.hidden_norm = layer.norm("nextn.hnorm");
  head.join = {layer.matrix("nextn.eh_proj", model.width, 2 * model.width)};
  head.stack.embedding = table_or("nextn.embed_tokens", model.stack.embedding);
  head.stack.output = table_or("nextn.shared_head_head", model.stack.output);
  head.stack.final.input_norm = layer.has("nextn.shared_head_norm")
                                    ? layer.norm("nextn.shared_head_norm")
                                    : model.stack.final.input_norm;
  return head;
}

void read_qwen35_with(ModelFile& file, Layer (*read_second_half)(const LayerFile& layer)) {
  Keys& keys = file.keys;
  Model& model = file.model;
  const std::size_t heads = keys.count_or_zero("nextn_predict_layers");
  if (heads > 1 || heads == model.layers) {
    keys.refuse("nextn_predict_layers", heads);
  }
  model.layers -= heads;
  const std::size_t head_size = read_head_size(file);
  const Attention attention = {.head_size = head_size,
                               .is_gated = true,
                               .rope = read_rope(file, Pairing::halves, head_size)};
  const std::size_t interval = keys.count("full_attention_interval", 4);
  const auto add_layer = [&](const LayerFile& layer, Stack& stack) {
    const bool is_recurrent = keys.flag_in("attention.recurrent_layers", layer.index)
                                  .value_or((layer.index + 1) % interval != 0);
    stack.add({layer.norm("attn_norm")}, is_recurrent && layer.index < model.layers
                                             ? Layer(read_delta_net(layer))
                                             : read_attention(layer, attention, true));
    stack.add({layer.norm("post_attention_norm")}, read_second_half(layer));
  };
  if (heads == 0 || LayerFile{file, 0}.has("attn_norm")) {
    for (const LayerFile layer : file.layers()) {
      add_layer(layer, model.stack);
    }
  }
  file.read_final_norm();
  if (heads != 0) {
    const LayerFile layer = {file, model.layers};
    add_layer(layer, model.draft_head.emplace(read_draft_head(layer)).stack);
  }
  // The sections give images several positions, which in a text are all the same. A head's own file
  // has the sizes of delta nets, and no delta net.
  keys.ignore({"rope.dimension_sections", "ssm.conv_kernel", "ssm.group_count", "ssm.inner_size",
               "ssm.state_size", "ssm.time_step_rank"});
}

}  // namespace

void read_qwen35(ModelFile& file) { read_qwen35_with(file, read_dense_part); }
void read_qwen35_moe(ModelFile& file) { read_qwen35_with(file, read_experts_and_shared); }

}  // namespace nextok::runtime::native
