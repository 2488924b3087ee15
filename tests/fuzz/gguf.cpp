// The input is a GGUF file. It meets all the checks that come before a runtime reads it.

#include "fuzz/fuzz.h"
#include "gguf/checks.h"
#include "gguf/file.h"
#include "model/card.h"
#include "nextok/error.h"
#include "runtime/random_gguf.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/read/read.h"

namespace nextok::fuzz {

std::vector<std::string> seeds() {
  using Integers = std::vector<std::int32_t>;
  const std::vector<std::string> tokens = {"a", "b", "c", "d", "e", "f",
                                           "g", "h", "i", "j", "k", "l"};
  const std::vector<test::Metadata> models = {
      {{"general.architecture", "m"},
       {"m.block_count", 2U},
       {"m.embedding_length", 32U},
       {"m.attention.head_count", 4U},
       {"m.attention.head_count_kv", Integers{2, 4}},
       {"m.attention.key_length", 8U},
       {"m.attention.sliding_window_pattern", 2U},
       {"m.rope.dimension_count", 8U},
       {"m.rope.freq_base", 1e4F},
       {"m.expert_count", 2U},
       {"m.expert_used_count", 1U}},
      {{"tokenizer.ggml.model", "llama"},
       {"tokenizer.ggml.tokens", tokens},
       {"tokenizer.ggml.token_type", Integers(tokens.size(), 1)},
       {"tokenizer.ggml.merges", std::vector<std::string>{"a b"}},
       {"tokenizer.ggml.eos_token_id", 2U},
       {"tokenizer.ggml.add_bos_token", true}},
      {{"general.alignment", 32U},
       {"general.sampling.top_k", 4U},
       {"general.sampling.temp", 0.5F}}};
  std::vector<std::string> files;
  for (const test::Metadata& metadata : models) {
    const std::filesystem::path path = scratch_file("seed" + std::to_string(files.size()));
    test::write_random_gguf(path, metadata,
                            {{"blk.0.attn_output.weight", {.columns = 32, .type = "q4_0"}}});
    files.push_back(read_file(path));
  }
  return files;
}

void run(std::string_view input) {
  const gguf::File file(write_scratch_file("model.gguf", input));
  for (const gguf::Tensor& tensor : file.tensors()) {
    require(tensor.offset <= input.size() && tensor.bytes <= input.size() - tensor.offset,
            "a tensor lies within the file");
  }
  try {
    model::read_card(file);
  } catch (const Error&) {
    require(false, "a bad card only warns");
  }
  gguf::check_metadata(file);
  if (file.find("tokenizer.ggml.model") != nullptr) {
    const tokenizer::Pipeline tokenizer(tokenizer::read_gguf(file));
    static_cast<void>(
        tokenizer.decode(tokenizer.encode("ab <c>", {.add_bos = true, .parse_special = true})));
  }
}

}  // namespace nextok::fuzz
