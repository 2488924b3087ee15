#include "runtime/tiny_family.h"

#include "runtime/tiny_model.h"

namespace nextok::test {
namespace {

// Adds a family's keys and tensors.
class FamilyWriter {
 public:
  FamilyWriter(std::string architecture, std::string_view type, TinyFamily& model)
      : architecture_(std::move(architecture)), type_(type), model_(model) {}

  void write() {
    const bool has_head = architecture_.starts_with("qwen35");
    set({{"context_length", 2048U},
         {"embedding_length", kSize},
         {"feed_forward_length", kSize},
         {"block_count", has_head ? kDepth + 1 : kDepth},
         {"attention.head_count", 2U},
         {"attention.head_count_kv", 1U},
         {"attention.layer_norm_rms_epsilon", 1e-5F}});
    matrix("token_embd", kTinyVocabulary, kSize);
    norm(architecture_ == "lfm2" ? "token_embd_norm" : "output_norm");
    if (architecture_ == "gemma4") {
      matrix("per_layer_token_embd", kTinyVocabulary, kDepth * kHead);
      matrix("per_layer_model_proj", kDepth * kHead, kSize);
      norm("per_layer_proj_norm", kHead);
    }
    for (std::uint32_t layer = 0; layer < (has_head ? kDepth + 1 : kDepth); ++layer) {
      prefix_ = "blk." + std::to_string(layer) + ".";
      norm("attn_norm");
      norm(has_head ? "post_attention_norm" : "ffn_norm");
      add_mixer(layer);
      architecture_.ends_with("moe") ? add_experts() : add_feed_forward("", 1);
    }
  }

 private:
  static constexpr std::uint32_t kSize = 64;
  static constexpr std::uint32_t kHead = 32;
  static constexpr std::uint32_t kDepth = 4;

  void set(const Metadata& own) {
    for (const auto& [key, value] : own) {
      model_.keys[architecture_ + "." + key] = value;
    }
  }
  void matrix(const std::string& name, std::uint32_t rows, std::uint32_t columns,
              std::uint32_t matrices = 1) {
    model_.tensors[prefix_ + name + ".weight"] = {.rows = rows,
                                                  .columns = columns,
                                                  .type = columns % 32 == 0 ? type_ : "f32",
                                                  .deviation = 0.2F,
                                                  .matrices = matrices};
  }
  void norm(const std::string& name, std::uint32_t size = kSize) {
    model_.tensors[prefix_ + name + ".weight"] = {.columns = size, .mean = 1};
  }

  void add_mixer(std::uint32_t layer) {
    if (architecture_.starts_with("gemma")) {
      add_gemma_parts();
    } else if (architecture_.starts_with("qwen35")) {
      layer < 3 ? add_delta_net() : add_attention(2);
    } else if (architecture_ == "lfm2" && layer != 1) {
      set({{"shortconv.l_cache", 3U},
           {"attention.head_count_kv", std::vector<std::int32_t>{0, 1, 0, 0}}});
      matrix("shortconv.conv", kSize, 3);
      matrix("shortconv.in_proj", 3 * kSize, kSize);
      matrix("shortconv.out_proj", kSize, kSize);
    } else {
      add_attention(1);
    }
    if (layer == kDepth) {
      set({{"nextn_predict_layers", 1U}});
      matrix("nextn.eh_proj", kSize, 2 * kSize);
      norm("nextn.enorm");
      norm("nextn.hnorm");
    }
  }

  void add_attention(std::uint32_t rows_per_query) {
    matrix("attn_q", rows_per_query * kSize, kSize);
    matrix("attn_k", kHead, kSize);
    matrix("attn_v", kHead, kSize);
    matrix("attn_output", kSize, kSize);
    norm("attn_q_norm", kHead);
    norm("attn_k_norm", kHead);
  }

  void add_gemma_parts() {
    set({{"attention.sliding_window", 24U}, {"attention.sliding_window_pattern", 2U}});
    add_attention(1);
    norm("post_attention_norm");
    norm("post_ffw_norm");
    if (architecture_ == "gemma4") {
      set({{"attention.shared_kv_layers", 2U},
           {"embedding_length_per_layer_input", kHead},
           {"final_logit_softcapping", 30.0F}});
      matrix("inp_gate", kHead, kSize);
      matrix("proj", kSize, kHead);
      norm("post_norm");
    }
  }

  void add_delta_net() {
    set({{"ssm.conv_kernel", 4U},
         {"ssm.group_count", 2U},
         {"ssm.inner_size", 4 * 16U},
         {"ssm.state_size", 16U},
         {"ssm.time_step_rank", 4U},
         {"rope.dimension_count", 8U}});
    matrix("attn_qkv_gate", 3 * kSize, kSize);
    matrix("ssm_beta_alpha", 8, kSize);
    matrix("ssm_conv1d", 2 * kSize, 4);
    matrix("ssm_out", kSize, kSize);
    norm("ssm_norm", 16);
    model_.tensors[prefix_ + "ssm_dt.bias"] = {.columns = 4};
    // It decays slowly, so that a wrong state shows many tokens later.
    model_.tensors[prefix_ + "ssm_a"] = {.columns = 4, .deviation = 0.002F, .mean = -0.02F};
  }

  void add_feed_forward(const std::string& suffix, std::uint32_t matrices) {
    for (const char* name : {"ffn_gate", "ffn_up", "ffn_down"}) {
      matrix(name + suffix, kSize, kSize, matrices);
    }
  }

  void add_experts() {
    set({{"expert_count", 6U}, {"expert_used_count", 2U}, {"expert_feed_forward_length", kSize}});
    matrix("ffn_gate_inp", 6, kSize);
    add_feed_forward("_exps", 6);
    if (architecture_ == "qwen35moe") {
      set({{"expert_shared_feed_forward_length", kSize}});
      matrix("ffn_gate_inp_shexp", 1, kSize);
      add_feed_forward("_shexp", 1);
    }
  }

  std::string architecture_;
  std::string_view type_;
  TinyFamily& model_;
  std::string prefix_;
};

}  // namespace

TinyFamily::TinyFamily(const std::string& architecture, std::string_view type)
    : keys(tiny_metadata("llama", {{"general.architecture", architecture}})) {
  std::erase_if(keys, [](const auto& entry) { return entry.first.starts_with("llama."); });
  FamilyWriter(architecture, type, *this).write();
}

const std::filesystem::path& TinyFamily::write() const {
  write_random_gguf(file_.path(), keys, tensors);
  return file_.path();
}

}  // namespace nextok::test
