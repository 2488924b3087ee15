#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "engine/model.h"
#include "runtime/tiny_model.h"
#include "support/random.h"

namespace nextok::test::picks {

inline constexpr std::string_view kSchema = R"({"type": "array", "minItems": 2, "items": {"anyOf": [
  {"type": "string", "maxLength": 9}, {"type": "integer"}, {"type": "number"}, {"$ref": "#"},
  {"properties": {"a": {"enum": ["é", "ab"]}, "ab": {"type": "string"}}, "required": ["ab"]}]}})";

// The tiny model's first tokens, and then about two thousand of its own. Only its vocabulary loads.
inline const TinyModel& wordy_file() {
  static const TinyModel file("llama", [] {
    std::vector<std::string> tokens = {"<unk>", "<s>", "</s>"};
    std::vector<std::int32_t> types = {2, 3, 3};
    for (std::size_t byte = 0; byte < 256; ++byte) {
      constexpr std::string_view kDigits = "0123456789ABCDEF";
      tokens.push_back({'<', '0', 'x', kDigits[byte / 16], kDigits[byte % 16], '>'});
      types.push_back(6);
    }
    std::set<std::string> words = {"<think>", std::string(80, 'a'), std::string(80, 'a') + "!"};
    for (Random random(1); words.size() < 2000;) {
      std::string word;
      for (std::size_t size = 2 + random.below(4); size > 0; --size) {
        word +=
            random.one_of({"a", "b", "c", "d", "é", "1", "▁", "\"", ",", ":", "[", "]", "{", "}"});
      }
      words.insert(word);
    }
    tokens.insert(tokens.end(), words.begin(), words.end());
    types.resize(tokens.size(), 1);
    return Metadata{{"tokenizer.ggml.tokens", tokens}, {"tokenizer.ggml.token_type", types}};
  }());
  return file;
}

inline const engine::ModelData& wordy_model() {
  static const engine::ModelData model(wordy_file().path());
  return model;
}

inline std::shared_ptr<Constraint> constraint_for(const std::string& fields) {
  std::vector<std::string> warnings;
  return wordy_model().constraints().for_raw_prompt(json::parse_ordered(fields), warnings)().at(0);
}

}  // namespace nextok::test::picks
