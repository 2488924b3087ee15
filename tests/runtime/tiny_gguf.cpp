#include "runtime/tiny_gguf.h"

namespace nextok::test {

TinyGguf::TinyGguf(const std::string& architecture, std::string_view type, std::uint32_t head_size,
                   std::uint32_t layers) {
  const std::uint32_t width = 4 * head_size;
  const std::uint32_t kv_width = 2 * head_size;
  const std::uint32_t step = blocks_named(type).weights;
  const std::uint32_t inner = (75 + step - 1) / step * step;
  const std::string own = architecture + ".";
  keys = {
      {"general.architecture", architecture}, {"tokenizer.ggml.model", std::string("none")},
      {own + "vocab_size", kVocabulary},      {own + "context_length", 1024U},
      {own + "block_count", layers},          {own + "embedding_length", width},
      {own + "feed_forward_length", inner},   {own + "attention.head_count", 4U},
      {own + "attention.head_count_kv", 2U},  {own + "attention.layer_norm_rms_epsilon", 1e-5F}};
  const auto gains = [](std::uint64_t size) { return RandomTensor{.columns = size, .mean = 1}; };
  tensors = {{"token_embd.weight", {kVocabulary, width, type}},
             {"output_norm.weight", gains(width)}};
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    const std::string block = "blk." + std::to_string(layer) + ".";
    tensors.insert({{block + "attn_norm.weight", gains(width)},
                    {block + "attn_q.weight", {width, width, type}},
                    {block + "attn_k.weight", {kv_width, width, type}},
                    {block + "attn_v.weight", {kv_width, width, type}},
                    {block + "attn_output.weight", {width, width, type}},
                    {block + "ffn_norm.weight", gains(width)},
                    {block + "ffn_gate.weight", {inner, width, type}},
                    {block + "ffn_up.weight", {inner, width, type}},
                    {block + "ffn_down.weight", {width, inner, type}}});
    if (architecture == "qwen2") {
      tensors.insert({{block + "attn_q.bias", {1, width}},
                      {block + "attn_k.bias", {1, kv_width}},
                      {block + "attn_v.bias", {1, kv_width}}});
    } else if (architecture == "qwen3") {
      tensors.insert({{block + "attn_q_norm.weight", gains(head_size)},
                      {block + "attn_k_norm.weight", gains(head_size)}});
    }
  }
}

const std::filesystem::path& TinyGguf::write() const {
  write_random_gguf(file_.path(), keys, tensors);
  return file_.path();
}

}  // namespace nextok::test
