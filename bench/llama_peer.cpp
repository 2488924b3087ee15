#include "bench/llama_peer.h"

#include <memory>

#include "bench/harness/timing.h"
#include "bench/sampling/llama_chain.h"
#include "runtime/llamacpp/llama_model.h"

namespace nextok::bench {

TimePick llama_pick(const SamplingSettings& settings) {
  return [chain = std::make_shared<LlamaChain>(settings)](std::span<const Token> history,
                                                          std::span<const float> row) {
    chain->set_history(history);
    return microseconds_of([&] { do_not_optimize(chain->pick(row)); });
  };
}

Encode llama_tokenizer(const std::filesystem::path& gguf) {
  llama_model_params params = llama_model_default_params();
  params.vocab_only = true;
  const std::shared_ptr<llama_model> model =
      runtime::llamacpp::load_llama_model(gguf::File(gguf), params);
  return [model](std::string_view text) {
    std::vector<Token> tokens(3 * text.size() + 3);  // SentencePiece's space has three bytes.
    tokens.resize(static_cast<std::size_t>(llama_tokenize(
        llama_model_get_vocab(model.get()), text.data(), static_cast<std::int32_t>(text.size()),
        tokens.data(), static_cast<std::int32_t>(tokens.size()), false, false)));
    return tokens;
  };
}

}  // namespace nextok::bench
