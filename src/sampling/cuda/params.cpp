#include "sampling/cuda/params.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <variant>

#include "nextok/error.h"

namespace nextok::sampling::cuda {
namespace {

// A setting that is added to sampling_settings() is refused until it is added here.
constexpr auto kImplemented = std::to_array<std::string_view>(
    {"temperature", "top_k", "top_p", "min_p", "temperature_first", "top_p_prefilter",
     "repetition_penalty", "repetition_window", "presence_penalty", "frequency_penalty",
     "penalty_window", "penalize_prompt", "logit_bias", "banned_tokens", "seed", "draw"});

unsigned clamped(std::size_t window) {
  return static_cast<unsigned>(std::min<std::size_t>(window, std::numeric_limits<unsigned>::max()));
}

}  // namespace

bool is_implemented(std::string_view setting) {
  return std::ranges::find(kImplemented, setting) != kImplemented.end();
}

void check_implemented(const SamplingSettings& settings,
                       std::span<const Setting<SamplingField>> table) {
  const SamplingSettings defaults;
  const auto differs = [&](auto field) { return settings.*field != defaults.*field; };
  for (const Setting<SamplingField>& setting : table) {
    if (!is_implemented(setting.name) && std::visit(differs, setting.field)) {
      throw SettingError(std::string(setting.name) +
                         " is not implemented on CUDA: leave it at its default, or use Sampler");
    }
  }
}

Params params_of(const Chain& chain, std::size_t vocabulary, std::size_t prompt_size,
                 std::uint32_t choice) {
  return {.seed = chain.seed,
          .top_p = chain.top_p,
          .min_p_offset = chain.min_p_offset,
          .temperature = chain.temperature,
          .filter_temperature = chain.filter_temperature,
          .penalties = chain.penalties,
          .top_k = chain.top_k <= vocabulary ? static_cast<unsigned>(chain.top_k) : 0,
          .choice = choice,
          .prompt_size = static_cast<unsigned>(prompt_size),
          .repeats_window = clamped(chain.windows.repeats),
          .uses_window = clamped(chain.windows.uses),
          .first_use = chain.windows.uses_in_prompt ? 0 : static_cast<unsigned>(prompt_size),
          .has_min_p = chain.has_min_p(),
          .gumbel = chain.settings.draw == Draw::gumbel};
}

std::vector<Bias> biases_of(const Chain& chain) {
  std::vector<Bias> biases;
  for (const std::size_t block : chain.bias.blocks()) {
    const BiasPage& page = *chain.bias.find(block);
    for (std::size_t i = 0; i < kBlock; ++i) {
      if (page.bias[i] != 0) {
        biases.push_back({.token = static_cast<Token>(block * kBlock + i), .bias = page.bias[i]});
      }
    }
  }
  return biases;
}

}  // namespace nextok::sampling::cuda
