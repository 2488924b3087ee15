// The input is a JSON object that holds a checkpoint's JSON files by name. They are read as an
// import reads them.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "fuzz/fuzz.h"
#include "gguf/writer.h"
#include "model/import/families/families.h"
#include "model/import/generation_config.h"
#include "model/import/supplement.h"
#include "model/import/vocabulary.h"
#include "nextok/json/text.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  return {R"({
"config": {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": 8,
  "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2,
  "num_key_value_heads": 1, "head_dim": 4, "max_position_embeddings": 64, "rms_norm_eps": 1e-5,
  "hidden_act": "silu", "rope_theta": 1e4, "bos_token_id": 3, "rope_scaling": {"rope_type": "llama3",
  "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 8}},
"generation_config": {"do_sample": true, "temperature": 0.5, "top_k": 2, "eos_token_id": [4],
  "suppress_tokens": [1], "num_beams": 2},
"tokenizer": {"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
  "added_tokens": [{"id": 3, "content": "<s>", "special": true}], "normalizer": {"type": "NFC"},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits",
  "individual_digits": true}, {"type": "ByteLevel", "add_prefix_space": false}]},
  "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "s"}},
  {"Sequence": {}}], "special_tokens": {"s": {"ids": [3]}}}, "decoder": {"type": "ByteLevel"}},
"tokenizer_config": {"eos_token": {"content": "</s>"}, "mask_token": "b", "add_bos_token": true,
  "added_tokens_decoder": {"4": {"content": "</s>"}}, "additional_special_tokens": ["a"],
  "chat_template": [{"name": "default", "template": "t"}]},
"special_tokens_map": {"pad_token": "a"}})",
          R"({"config": {"model_type": "gemma4", "text_config": {"num_hidden_layers": 3,
  "layer_types": ["sliding_attention", "full_attention", "full_attention"],
  "num_kv_shared_layers": 1, "per_layer_config": {"1": {"head_dim": 8}, "2": {"head_dim": 8}}}}})",
          R"({"config": {"model_type": "qwen3_5_moe_text", "num_hidden_layers": 4,
  "mtp_num_hidden_layers": 1, "rope_parameters": {"rope_type": "yarn", "factor": 4, "mscale": 1,
  "mscale_all_dim": 2, "mrope_section": [11, 11, 10]}}})"};
}

void run(std::string_view input) {
  const json::Json files = json::parse(input);
  std::filesystem::path folder;
  for (const std::string name :
       {"config", "generation_config", "tokenizer", "tokenizer_config", "special_tokens_map"}) {
    const std::string text = files.contains(name) ? json::dump(files[name]) : "{}";
    folder = write_scratch_file(name + ".json", text).parent_path();
  }
  const model::Supplement supplement = model::read_supplement(folder);
  model::ModelMap map = model::map_checkpoint(folder, {{"mtp.fc.weight", {}}});
  for (const model::TensorRule& rule : map.tensors) {
    require(std::ranges::count(rule.shape, 0U) == 0, "no tensor is empty");
  }
  // In an import, the weights on the disk bound this size.
  if (map.dimensions.vocabulary > 1000) {
    return;
  }
  model::write_generation_config(folder, map.header);
  model::write_vocabulary(folder, map.dimensions.vocabulary, map.header);
  model::write_supplement(supplement, map.header);
}

}  // namespace nextok::fuzz
