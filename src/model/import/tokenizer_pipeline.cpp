#include "model/import/tokenizer_pipeline.h"

#include <vector>

#include "base/utf8.h"
#include "model/import/json_file.h"

namespace nextok::model {
namespace {

// Llama 3 and Qwen split text by the same pattern, except for how many digits stay together.
std::string word_pattern(std::string_view digits) {
  return std::string(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|)")
      .append(digits)
      .append(R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)");
}

// A stage is null, one step, or a Sequence with its steps under `list`.
std::vector<Json> steps_of(const Json& stage, std::string_view list) {
  if (stage.is_null()) {
    return {};
  }
  if (member(stage, "type") != "Sequence") {
    return std::vector<Json>(1, stage);
  }
  std::vector<Json> steps;
  for (const Json& step : member(stage, list)) {
    steps.push_back(step);
  }
  return steps;
}

bool is_byte_level(const Json& step, bool own_pattern) {
  return member(step, "type") == "ByteLevel" && member(step, "add_prefix_space") == false &&
         (member(step, "use_regex") != false) == own_pattern;
}

bool is_split(const Json& step, const std::string& pattern) {
  // The patterns match every character, so keeping only the matches isolates them too.
  const bool inverted = member(step, "invert") == true;
  return member(step, "type") == "Split" && member(member(step, "pattern"), "Regex") == pattern &&
         member(step, "behavior") == (inverted ? "Removed" : "Isolated");
}

// In llama.cpp the name also decides whether a word that is a token skips the merges.
std::string map_pre_tokenizer(const Json& stage, bool ignore_merges) {
  const std::vector<Json> steps = steps_of(stage, "pretokenizers");
  std::string name;
  if (steps.size() == 1 && is_byte_level(steps[0], true)) {
    name = "gpt-2";
  } else if (steps.size() == 2 && is_byte_level(steps[1], true)) {
    if (member(steps[0], "type") == "Digits" && member(steps[0], "individual_digits") == true) {
      name = "smollm";
    }
  } else if (steps.size() == 2 && is_byte_level(steps[1], false)) {
    if (is_split(steps[0], word_pattern(R"(\p{N}{1,3})"))) {
      return ignore_merges ? "llama-bpe" : "smaug-bpe";
    }
    if (is_split(steps[0], word_pattern(R"(\p{N})"))) {
      name = "qwen2";
    }
  }
  if (name.empty()) {
    refuse_import("the tokenizer's pre-tokenizer " + excerpt(stage));
  }
  if (ignore_merges) {
    refuse_import("a " + name + " tokenizer with ignore_merges");
  }
  return name;
}

void check_model(const Json& model) {
  const Json& type = member(model, "type");
  // Files from before the field existed are told apart by their merges.
  if (type.is_null() ? member(model, "merges").is_null() : type != "BPE") {
    refuse_import("a tokenizer of type " + excerpt(type));
  }
  // llama.cpp would merge by the scores of tokens, and these files rank pairs: the two disagree on
  // runs of spaces, and on the space after a special token.
  if (member(model, "byte_fallback") == true) {
    refuse_import("a SentencePiece-style tokenizer (BPE with byte_fallback)");
  }
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const Json& value = member(model, key);
    if (!value.is_null() && value != Json("") && value != 0) {
      refuse_import(std::string("a tokenizer with ") + key + " " + excerpt(value));
    }
  }
}

bool normalizes_to_nfc(const Json& stage) {
  const std::vector<Json> steps = steps_of(stage, "normalizers");
  for (const Json& step : steps) {
    if (member(step, "type") != "NFC") {
      refuse_import("the tokenizer's normalizer " + excerpt(step));
    }
  }
  return !steps.empty();
}

// The template for one text may be the text, or one token and then the text.
std::optional<std::string> leading_token(const Json& step) {
  const Json& pieces = member(step, "single");
  if (pieces.is_array() && !pieces.empty() && pieces.back().contains("Sequence")) {
    if (pieces.size() == 1) {
      return std::nullopt;
    }
    const Json& name = member(member(pieces[0], "SpecialToken"), "id");
    const Json& entry =
        member(member(step, "special_tokens"), name.is_string() ? name.get<std::string>() : "");
    const Json& tokens = member(entry, "tokens");
    if (pieces.size() == 2 && tokens.size() == 1 && tokens.front().is_string()) {
      return tokens.front().get<std::string>();
    }
  }
  refuse_import("the tokenizer's post-processor " + excerpt(pieces));
}

// For a byte without a token llama.cpp emits nothing, as tokenizer.json does without an unk_token.
void check_unknown_token(const Json& model) {
  if (member(model, "unk_token").is_null()) {
    return;
  }
  // Visible Latin-1 bytes stand for themselves, and the rest take the code points from U+0100 on.
  unsigned spare = 0x100;
  for (unsigned byte = 0; byte < 0x100; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    std::string text;
    base::append_utf8(text, visible ? byte : spare++);
    if (!member(model, "vocab").contains(text)) {
      refuse_import("a tokenizer that falls back on its unk_token for some bytes");
    }
  }
}

}  // namespace

TokenizerPipeline map_pipeline(const Json& tokenizer) {
  const Json& model = member(tokenizer, "model");
  check_model(model);
  TokenizerPipeline pipeline;
  pipeline.nfc = normalizes_to_nfc(member(tokenizer, "normalizer"));
  pipeline.pre_tokenizer =
      map_pre_tokenizer(member(tokenizer, "pre_tokenizer"), member(model, "ignore_merges") == true);
  check_unknown_token(model);
  for (const Json& step : steps_of(member(tokenizer, "post_processor"), "processors")) {
    if (member(step, "type") == "TemplateProcessing" && !pipeline.leading_token) {
      pipeline.leading_token = leading_token(step);
    } else if (member(step, "type") != "ByteLevel") {  // ByteLevel adjusts only offsets.
      refuse_import("the tokenizer's post-processor " + excerpt(step));
    }
  }
  for (const Json& step : steps_of(member(tokenizer, "decoder"), "decoders")) {
    if (member(step, "type") != "ByteLevel") {
      refuse_import("the tokenizer's decoder " + excerpt(step));
    }
  }
  return pipeline;
}

}  // namespace nextok::model
