#pragma once

#include <llama-cpp.h>

#include <span>
#include <vector>

#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok::bench {

// llama.cpp's sampler chain, with only the stages that the settings switch on.
class LlamaChain {
 public:
  explicit LlamaChain(const SamplingSettings& settings);
  explicit LlamaChain(llama_sampler* only_stage);  // Takes ownership of the stage.

  [[nodiscard]] llama_sampler* get() const { return chain_.get(); }

  void set_history(std::span<const Token> tokens);

  // What llama_sampler_sample does once it has the logits.
  Token pick(std::span<const float> row);

 private:
  llama_sampler_ptr chain_;
  std::vector<llama_token_data> candidates_;
};

}  // namespace nextok::bench
