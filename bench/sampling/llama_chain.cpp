#include "bench/sampling/llama_chain.h"

namespace nextok::bench {

LlamaChain::LlamaChain(const SamplingSettings& settings)
    : chain_(llama_sampler_chain_init(llama_sampler_chain_default_params())) {
  const auto add = [&](llama_sampler* stage) { llama_sampler_chain_add(chain_.get(), stage); };
  if (settings.repetition_penalty != 1 || settings.presence_penalty != 0) {
    add(llama_sampler_init_penalties(static_cast<int>(settings.repetition_window),
                                     static_cast<float>(settings.repetition_penalty),
                                     static_cast<float>(settings.frequency_penalty),
                                     static_cast<float>(settings.presence_penalty)));
  }
  if (settings.dry_multiplier > 0) {
    // The vocabulary may be null, since DRY reads it only for sequence breakers.
    constexpr int kContext = 8192;
    add(llama_sampler_init_dry(nullptr, kContext, static_cast<float>(settings.dry_multiplier),
                               static_cast<float>(settings.dry_base),
                               static_cast<int>(settings.dry_allowed_length),
                               static_cast<int>(settings.dry_penalty_last_n), nullptr, 0));
  }
  if (settings.temperature == 0) {
    add(llama_sampler_init_greedy());
    return;
  }
  if (settings.top_n_sigma > 0) {
    add(llama_sampler_init_top_n_sigma(static_cast<float>(settings.top_n_sigma)));
  }
  if (settings.top_k > 0) {
    add(llama_sampler_init_top_k(static_cast<int>(settings.top_k)));
  }
  if (settings.typical_p < 1) {
    add(llama_sampler_init_typical(static_cast<float>(settings.typical_p), 1));
  }
  if (settings.top_p < 1) {
    add(llama_sampler_init_top_p(static_cast<float>(settings.top_p), 1));
  }
  if (settings.min_p > 0) {
    add(llama_sampler_init_min_p(static_cast<float>(settings.min_p), 1));
  }
  if (settings.xtc_probability > 0) {
    add(llama_sampler_init_xtc(static_cast<float>(settings.xtc_probability),
                               static_cast<float>(settings.xtc_threshold), 1, LLAMA_DEFAULT_SEED));
  }
  if (settings.temperature != 1 || settings.dynatemp_range > 0) {
    add(llama_sampler_init_temp_ext(static_cast<float>(settings.temperature),
                                    static_cast<float>(settings.dynatemp_range),
                                    static_cast<float>(settings.dynatemp_exponent)));
  }
  add(llama_sampler_init_dist(LLAMA_DEFAULT_SEED));
}

LlamaChain::LlamaChain(llama_sampler* only_stage)
    : chain_(llama_sampler_chain_init(llama_sampler_chain_default_params())) {
  llama_sampler_chain_add(chain_.get(), only_stage);
}

void LlamaChain::set_history(std::span<const Token> tokens) {
  llama_sampler_reset(chain_.get());
  for (const Token token : tokens) {
    llama_sampler_accept(chain_.get(), token);
  }
}

Token LlamaChain::pick(std::span<const float> row) {
  candidates_.resize(row.size());
  for (std::size_t id = 0; id < row.size(); ++id) {
    candidates_[id] = {.id = static_cast<llama_token>(id), .logit = row[id], .p = 0};
  }
  llama_token_data_array array = {
      .data = candidates_.data(), .size = candidates_.size(), .selected = -1, .sorted = false};
  llama_sampler_apply(chain_.get(), &array);
  const Token token = array.data[array.selected].id;
  llama_sampler_accept(chain_.get(), token);
  return token;
}

}  // namespace nextok::bench
