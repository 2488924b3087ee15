// Reads the rules of rotary position embedding.

#include <algorithm>
#include <cmath>

#include "runtime/native/elementary.h"
#include "runtime/native/families/model_file.h"

namespace nextok::runtime::native {
namespace {

constexpr std::string_view kOriginalContext = "rope.scaling.original_context_length";

std::size_t read_rotated(Keys& keys, std::string_view name, std::size_t head_size) {
  const std::size_t rotated = keys.count(name, head_size);
  if (rotated > head_size || rotated % 2 != 0) {
    keys.refuse(name, rotated);
  }
  return rotated;
}

std::vector<float> read_divisors(ModelFile& file, const std::string& name, const RopeRule& rule) {
  std::vector<float> divisors = file.tensors.vector(name, rule.rotated / 2);
  if (!std::ranges::all_of(divisors, [](float divisor) { return divisor > 0; })) {
    throw Unsupported("numbers that are not positive in " + name);
  }
  return divisors;
}

void read_yarn(ModelFile& file, float factor, RopeRule& rule) {
  constexpr std::string_view kAmplitude = "rope.scaling.yarn_attn_factor";
  Keys& keys = file.keys;
  if (rule.base <= 1) {
    keys.refuse("rope.freq_base", rule.base);
  }
  keys.expect("rope.scaling.yarn_ext_factor", 1.0F);
  rule.yarn = {.factor = factor,
               .original_context = keys.count(kOriginalContext, file.model.trained_context),
               .fast_turns = keys.positive("rope.scaling.yarn_beta_fast", 32),
               .slow_turns = keys.positive("rope.scaling.yarn_beta_slow", 1),
               .rounds_limits = keys.get<bool>("rope.scaling.yarn_truncate", true)};
  const auto amplitude = [&](double strength) {
    return factor > 1 ? 1 + 0.1 * strength * logarithm(factor) : 1;
  };
  const float cancelled = keys.finite("rope.scaling.yarn_log_multiplier", 0);
  rule.amplitude =
      keys.positive(kAmplitude, static_cast<float>(amplitude(1) / amplitude(cancelled)));
  // llama.cpp's converter writes two settings to this key: the amplitude, and a factor for it.
  // Files with the second have a number below 1 there.
  if (keys.has(kAmplitude) && rule.amplitude < 1 && !file.is_import) {
    keys.refuse(kAmplitude, rule.amplitude);
  }
}

// A position's logits must not depend on how long the text later gets. So the factors follow from
// the context that the model is loaded for, as in llama.cpp and vLLM.
void read_long_rope(ModelFile& file, RopeRule& rule) {
  std::vector<float> short_factors = read_divisors(file, "rope_factors_short.weight", rule);
  std::vector<float> long_factors = read_divisors(file, "rope_factors_long.weight", rule);
  file.model.has_long_rope = file.context > file.keys.count(kOriginalContext);
  rule.divisors = std::move(file.model.has_long_rope ? long_factors : short_factors);
}

}  // namespace

std::shared_ptr<const Rope> read_rope(ModelFile& file, Pairing pairing, std::size_t head_size) {
  Keys& keys = file.keys;
  RopeRule rule = {.pairing = pairing,
                   .rotated = read_rotated(keys, "rope.dimension_count", head_size),
                   .base = keys.positive("rope.freq_base", 10000)};
  const auto scaling = keys.get<std::string>("rope.scaling.type", "linear");
  const float factor = keys.positive("rope.scaling.factor", keys.positive("rope.scale_linear", 1));
  if (scaling == "linear") {
    rule.linear_factor = factor;
  } else if (scaling == "yarn") {
    read_yarn(file, factor, rule);
  } else if (scaling != "none" && scaling != "longrope") {
    keys.refuse("rope.scaling.type", scaling);
  }
  if (scaling == "longrope" || file.tensors.has("rope_factors_long.weight")) {
    read_long_rope(file, rule);
  } else if (file.tensors.has("rope_freqs.weight")) {
    rule.divisors = read_divisors(file, "rope_freqs.weight", rule);
  }
  rule.amplitude *= keys.positive("rope.scaling.attn_factor", 1);
  keys.ignore({kOriginalContext, "rope.scaling.finetuned"});
  return std::make_shared<const Rope>(rule);
}

std::shared_ptr<const Rope> read_window_rope(ModelFile& file, std::size_t head_size) {
  return std::make_shared<const Rope>(
      RopeRule{.rotated = read_rotated(file.keys, "rope.dimension_count_swa", head_size),
               .base = file.keys.positive("rope.freq_base_swa", 10000)});
}

}  // namespace nextok::runtime::native
