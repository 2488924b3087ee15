#include "runtime/native/families/families.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "gguf/keys.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {
namespace {

struct Family {
  std::string_view architecture;  // The file's general.architecture.
  void (*read)(ModelFile& file);
  bool has_experts = false;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"gemma3", read_gemma3},
    {"gemma4", read_gemma4},
    {"granite", read_granite},
    {"lfm2", read_lfm2},
    {"llama", read_llama},
    {"mistral3", read_mistral3},
    {"phi3", read_phi3},
    {"qwen2", read_qwen2},
    {"qwen3", read_qwen3},
    {"qwen35", read_qwen35},
    {"qwen35moe", read_qwen35_moe, true},
    {"qwen3moe", read_qwen3_moe, true},
    {"smollm3", read_smollm3},
});

std::size_t read_vocabulary_size(const gguf::File& file, Keys& keys) {
  const auto* list = std::get_if<base::StringList>(file.find(gguf::kTokensKey));
  const auto tokens = list ? std::optional(list->size()) : std::nullopt;
  const std::size_t size = keys.count("vocab_size", tokens);
  if (tokens && tokens != size) {
    throw Unsupported(fmt::format("{} logits for {} tokens", size, *tokens));
  }
  return size;
}

void read_shared_parts(const gguf::File& source, const Family& family, ModelFile& file) {
  Keys& keys = file.keys;
  Model& model = file.model;
  model.vocabulary = read_vocabulary_size(source, keys);
  if (!family.has_experts) {
    keys.expect<std::int64_t>("expert_count", 0);
    keys.expect<std::int64_t>("expert_used_count", 0);
  }
  keys.expect("attention.causal", true);
  model.trained_context = keys.count("context_length");
  model.layers = keys.count("block_count");
  model.width = keys.count("embedding_length");
  model.norm_epsilon = keys.positive("attention.layer_norm_rms_epsilon");
  file.context = file.context != 0 ? file.context : model.trained_context;
  Stack& stack = model.stack;
  stack.embedding = file.tensors.matrix("token_embd.weight", model.vocabulary, model.width);
  stack.output = file.tensors.has("output.weight")
                     ? file.tensors.matrix("output.weight", model.vocabulary, model.width)
                     : stack.embedding;
}

}  // namespace

Model read_model(const gguf::File& file, std::size_t context,
                 std::vector<base::MappedFile>& mapped) {
  const std::string name = file.string("general.architecture").value_or("");
  const auto* family = std::ranges::find(kFamilies, name, &Family::architecture);
  if (family == kFamilies.end()) {
    throw Unsupported(fmt::format("the architecture \"{}\"", name));
  }
  ModelFile reading = {.keys = Keys(file, name),
                       .tensors = Tensors(file, mapped),
                       .context = context,
                       .is_import = file.find(gguf::kImportVersionKey) != nullptr};
  read_shared_parts(file, *family, reading);
  family->read(reading);
  reading.keys.refuse_others();
  reading.tensors.refuse_others();
  return std::move(reading.model);
}

bool is_draft_head(const gguf::File& file) {
  const auto has_tensor = [&](std::string_view part) {
    return std::ranges::any_of(file.tensors(), [&](const gguf::Tensor& tensor) {
      return tensor.name.find(part) != std::string::npos;
    });
  };
  return has_tensor(".nextn.") && !has_tensor("blk.0.");
}

}  // namespace nextok::runtime::native
