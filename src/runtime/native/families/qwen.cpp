// Qwen2, and Qwen3, which normalises its heads and may have experts.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {

void read_qwen2(ModelFile& file) { read_plain_layers(file, {}); }

void read_qwen3(ModelFile& file) { read_plain_layers(file, {.has_head_norms = true}); }

void read_qwen3_moe(ModelFile& file) {
  file.keys.expect<std::int64_t>("expert_shared_feed_forward_length", 0);
  read_plain_layers(file, {.has_head_norms = true, .read_second_half = read_experts});
}

}  // namespace nextok::runtime::native
