// Granite without experts or Mamba layers: Llama, with four constant factors.

#include "runtime/native/families/families.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {

void read_granite(ModelFile& file) {
  Keys& keys = file.keys;
  read_llama(file);
  file.model.embedding_scale = keys.positive("embedding_scale", 1);
  file.model.logit_scale = 1 / keys.positive("logit_scale");
  for (Block& block : file.model.stack.blocks) {
    block.residual.output_scale = keys.positive("residual_scale", 1);
    if (auto* attention = std::get_if<Attention>(&block.layer);
        attention != nullptr && keys.has("attention.scale")) {
      attention->scale = keys.positive("attention.scale");
    }
  }
  // Granite uses this key to say whether it has rotary embedding at all.
  keys.expect("rope.scaling.finetuned", true);
  // Granite 4's dense models are hybrids with no hybrid layer, and keep the sizes of those.
  keys.ignore({"expert_shared_feed_forward_length", "ssm.conv_kernel", "ssm.group_count",
               "ssm.inner_size", "ssm.state_size", "ssm.time_step_rank"});
}

}  // namespace nextok::runtime::native
