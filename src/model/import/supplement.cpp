#include "model/import/supplement.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "gguf/keys.h"
#include "gguf/writer.h"
#include "model/import/common.h"
#include "tokenizer/read/read.h"

namespace nextok::model {
namespace {

using tokenizer::token_text;

// transformers gives a template every setting that is named NAME_token and holds a token.
std::vector<std::string> read_template_tokens(const Json& settings) {
  std::map<std::string, std::string> named;
  for (const auto& [name, token] : settings.items()) {
    if (name.ends_with("_token") && !token_text(token).empty()) {
      named[name] = token_text(token);
    }
  }
  if (const Json& extra = member(settings, "extra_special_tokens"); extra.is_object()) {
    for (const auto& [name, token] : extra.items()) {
      named[name] = token_text(token);
    }
  }
  // A GGUF always names a start and an end token, and can name the other two.
  constexpr auto kStandard =
      std::to_array<std::string_view>({"bos_token", "eos_token", "unk_token", "pad_token"});
  const auto is_standard = [&](const auto& entry) {
    return std::ranges::count(kStandard, entry.first) != 0;
  };
  if (named.contains("bos_token") && named.contains("eos_token") &&
      std::ranges::all_of(named, is_standard)) {
    return {};
  }
  // An empty spelling means that the variable is absent. This entry also keeps the list from being
  // empty, which would mean that the GGUF's ids give the variables.
  named.emplace("bos_token", "");
  std::vector<std::string> flat;
  for (const auto& [name, spelling] : named) {
    flat.insert(flat.end(), {name, spelling});
  }
  return flat;
}

// Anything but a list of ids is left to the card, which warns of it.
std::vector<Token> read_suppress_tokens(const Json& card) {
  const Json& ids = member(card, "suppress_tokens");
  const auto is_id = [](const Json& id) {
    return id.is_number_unsigned() && id.get<std::uint64_t>() <= std::numeric_limits<Token>::max();
  };
  return ids.is_array() && std::all_of(ids.begin(), ids.end(), is_id)
             ? ids.get<std::vector<Token>>()
             : std::vector<Token>();
}

}  // namespace

Supplement read_supplement(const std::filesystem::path& folder) {
  const Json settings = tokenizer::read_settings(folder);
  return {.template_tokens = read_template_tokens(settings),
          .suppress_tokens =
              read_suppress_tokens(json::read_optional_object(folder / "generation_config.json")),
          .adds_bos = tokenizer::asks_for_bos(settings)};
}

void write_supplement(const Supplement& supplement, gguf::Writer& writer) {
  if (!supplement.template_tokens.empty()) {
    writer.set(gguf::kTemplateTokensKey, supplement.template_tokens);
  }
  if (!supplement.suppress_tokens.empty()) {
    writer.set(gguf::kSuppressTokensKey, supplement.suppress_tokens);
  }
  if (supplement.adds_bos) {
    writer.set(gguf::kAddBosKey, true);
  }
}

}  // namespace nextok::model
