#include "model/import/generation_config.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "gguf/keys.h"
#include "gguf/writer.h"
#include "model/import/common.h"

namespace nextok::model {
namespace {

// Keys that do not affect sampling, or that the vocabulary's import reads.
constexpr std::array<std::string_view, 12> kBookkeeping = {
    "bos_token_id",      "cache_implementation",    "compile_config",       "eos_token_id",
    "output_attentions", "output_hidden_states",    "output_logits",        "output_scores",
    "pad_token_id",      "return_dict_in_generate", "transformers_version", "use_cache"};

// Features of transformers that are off at these values.
constexpr std::array<std::pair<std::string_view, double>, 12> kNeutral = {{
    {"diversity_penalty", 0},
    {"encoder_no_repeat_ngram_size", 0},
    {"encoder_repetition_penalty", 1},
    {"epsilon_cutoff", 0},
    {"eta_cutoff", 0},
    {"length_penalty", 1},
    {"min_length", 0},
    {"min_new_tokens", 0},
    {"no_repeat_ngram_size", 0},
    {"num_beam_groups", 1},
    {"num_beams", 1},
    {"num_return_sequences", 1},
}};

bool asks_for_nothing(const std::string& name, const Json& value) {
  return value.empty() || value == false || name.starts_with('_') ||
         std::find(kBookkeeping.begin(), kBookkeeping.end(), name) != kBookkeeping.end() ||
         std::any_of(kNeutral.begin(), kNeutral.end(), [&](const auto& neutral) {
           return neutral.first == name && value == neutral.second;
         });
}

void write_setting(const gguf::CardKey& setting, const Json& value, gguf::Writer& writer) {
  const std::string key(setting.key);
  const double number = value.is_number() ? value.get<double>() : std::nan("");
  if (setting.integer && number == std::trunc(number) &&
      std::abs(number) <= std::numeric_limits<std::int32_t>::max()) {
    writer.set(key, static_cast<std::int32_t>(number));
  } else if (std::abs(number) <= std::numeric_limits<float>::max()) {
    writer.set(key, static_cast<float>(number));
  } else {
    writer.set(key, excerpt(value));
  }
}

void apply_do_sample(Json& card) {
  const Json& do_sample = member(card, "do_sample");
  if (!do_sample.is_boolean()) {
    return;
  }
  if (do_sample == false) {
    card["temperature"] = 0;
  } else if (member(card, "temperature").is_null()) {
    card["temperature"] = 1;
  }
  card.erase("do_sample");
}

}  // namespace

void write_generation_config(const std::filesystem::path& folder, gguf::Writer& writer) {
  Json card = json::read_optional_object(folder / "generation_config.json");
  apply_do_sample(card);
  for (const gguf::CardKey& setting : gguf::kCardKeys) {
    if (const Json& value = member(card, setting.setting); !value.is_null()) {
      write_setting(setting, value, writer);
      card.erase(setting.setting);
    }
  }
  for (const auto& [name, value] : card.items()) {
    if (!asks_for_nothing(name, value)) {
      writer.set(std::string(gguf::kOwnCardPrefix) + name, excerpt(value));
    }
  }
}

}  // namespace nextok::model
