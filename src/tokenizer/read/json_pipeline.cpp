#include <algorithm>
#include <vector>

#include "json/file.h"
#include "tokenizer/read/formats.h"
#include "tokenizer/read/read.h"

namespace nextok::tokenizer {
namespace {

using json::Json;
using json::member;

[[noreturn]] void refuse_stage(const std::string& stage, const Json& step) {
  constexpr std::size_t kLength = 400;  // Enough for a whole pattern.
  throw Unsupported("the tokenizer's " + stage + " " + json::excerpt(step, kLength));
}

// A stage is null, one step, or a Sequence with its steps under `list`.
std::vector<Json> steps_of(const Json& stage, std::string_view list) {
  if (stage.is_null()) {
    return {};
  }
  if (member(stage, "type") != "Sequence") {
    return std::vector<Json>(1, stage);
  }
  return {member(stage, list).begin(), member(stage, list).end()};
}

bool replaces(const Json& step, std::string_view from, std::string_view to) {
  return member(step, "type") == "Replace" && member(member(step, "pattern"), "String") == from &&
         member(step, "content") == to;
}

// Nothing for a step that does more than isolate the matches of a pattern.
std::optional<std::string> pattern_of(const Json& step) {
  if (member(step, "type") == "Digits" && member(step, "individual_digits") == true) {
    return std::string(kDigitPattern);
  }
  const Json& given = member(member(step, "pattern"), "Regex");
  const Json& regex = given.is_object() ? member(given, "pattern") : given;
  const Json& behavior = member(step, "behavior");
  // Where a pattern matches every character, keeping only the matches isolates them too.
  const bool is_inverted = member(step, "invert") == true;
  if (member(step, "type") != "Split" || !regex.is_string() ||
      (behavior.is_null() ? Json("Isolated") : behavior) !=
          (is_inverted ? "Removed" : "Isolated")) {
    return std::nullopt;
  }
  std::string pattern;
  for (const char byte : regex.get<std::string>()) {
    if (byte == '\r' || byte == '\n') {
      pattern += byte == '\r' ? R"(\r)" : R"(\n)";
    } else {
      pattern += byte;
    }
  }
  return pattern;
}

// Bytes are mapped to their alphabet by the last step, or since format 2.0 by the model.
const SplitRule* read_split_rule(const Json& stage, bool maps_bytes) {
  std::vector<std::string> patterns;
  bool removes = false;
  bool is_mapped = false;
  for (const Json& step : steps_of(stage, "pretokenizers")) {
    const std::optional<std::string> pattern = pattern_of(step);
    const bool is_byte_level =
        member(step, "type") == "ByteLevel" && member(step, "add_prefix_space") == false;
    if (is_mapped || (!pattern && !is_byte_level)) {
      refuse_stage("pre-tokenizer", step);
    }
    if (pattern || member(step, "use_regex") != false) {
      patterns.push_back(pattern.value_or(std::string(kGpt2Pattern)));
    }
    removes = removes || member(step, "invert") == true;
    is_mapped = is_byte_level;
  }
  if (is_mapped == maps_bytes) {
    throw Unsupported("a BPE tokenizer that is neither byte-level nor has byte_fallback");
  }
  // Only the rules of one pattern match every character.
  const bool is_whole = !removes || patterns.size() == 1;
  patterns.resize(std::max(patterns.size(), SplitRule().size()));
  for (const NamedRule& named : named_rules()) {
    if (is_whole && std::ranges::equal(*named.rule, patterns)) {
      return named.rule;
    }
  }
  refuse_stage("pre-tokenizer", stage);
}

// It is a pre-tokenizer, or since format 2.0 a piece_normalizer.
SpacePrefix read_metaspace(const Json& step) {
  const Json& scheme = member(step, step.contains("prepend") ? "prepend" : "prepend_scheme");
  if (member(step, "replacement") != kMetaspace ||
      (member(step, "split") != false && member(step, "whitespace_match") != "only_space")) {
    refuse_stage("step", step);
  }
  if (scheme == "never" || member(step, "add_prefix_space") == false) {
    return SpacePrefix::none;
  }
  return scheme == "first" ? SpacePrefix::first : SpacePrefix::unless_space;
}

// Spaces are escaped by the normalizer in older files, and by the pre-tokenizer in newer ones.
void read_spaces(const Json& tokenizer, Definition& out) {
  const bool is_sentencepiece = out.alphabet == Alphabet::sentencepiece;
  bool escapes = false;
  for (const Json& step : steps_of(member(tokenizer, "normalizer"), "normalizers")) {
    if (member(step, "type") == "NFC") {
      out.nfc = true;
    } else if (is_sentencepiece && replaces(step, " ", kMetaspace)) {
      escapes = true;
    } else if (is_sentencepiece && member(step, "type") == "Prepend" &&
               member(step, "prepend") == kMetaspace && out.space_prefix == SpacePrefix::none) {
      out.space_prefix = SpacePrefix::always;
    } else {
      refuse_stage("normalizer", step);
    }
  }
  if (const Json& step = member(tokenizer, "piece_normalizer"); !step.is_null()) {
    if (!is_sentencepiece || member(step, "type") != "Metaspace" ||
        out.space_prefix != SpacePrefix::none) {
      refuse_stage("piece_normalizer", step);
    }
    out.space_prefix = read_metaspace(step);
    escapes = true;
  }
  const Json& stage = member(tokenizer, "pre_tokenizer");
  if (!is_sentencepiece) {
    out.rule = read_split_rule(stage, member(member(tokenizer, "model"), "byte_level") == true);
    return;
  }
  for (const Json& step : steps_of(stage, "pretokenizers")) {
    // Gemma splits at spaces, of which its normalizer has left none.
    const bool is_idle = escapes && member(step, "type") == "Split" &&
                         member(member(step, "pattern"), "String") == " " &&
                         member(step, "invert") != true;
    if (member(step, "type") == "Metaspace" && out.space_prefix == SpacePrefix::none) {
      out.space_prefix = read_metaspace(step);
      escapes = true;
    } else if (!is_idle) {
      refuse_stage("pre-tokenizer", step);
    }
  }
  if (!escapes) {
    throw Unsupported("a tokenizer with byte_fallback that does not escape spaces");
  }
}

void read_model(const Json& model, Definition& out) {
  // Files from before the field existed are told apart by their merges.
  const Json& type = member(model, "type");
  if (type.is_null() ? !model.contains("merges") : type != "BPE") {
    throw Unsupported("a tokenizer of type " + json::excerpt(type));
  }
  const bool falls_back = member(model, "byte_fallback") == true;
  out.alphabet = falls_back ? Alphabet::sentencepiece : Alphabet::byte_level;
  out.ignores_merges = member(model, "ignore_merges") == true;
  if (falls_back && out.ignores_merges) {
    throw Unsupported("a tokenizer with both byte_fallback and ignore_merges");
  }
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const Json& value = member(model, key);
    if (!value.is_null() && value != Json("") && value != 0) {
      throw Unsupported(std::string("a tokenizer with ") + key + " " + json::excerpt(value));
    }
  }
}

// The template for one text may have tokens before the text and after it.
void read_template(const Json& step, CheckpointFile& out) {
  const Json& pieces = member(step, "single");
  bool has_text = false;
  for (const Json& piece : pieces) {
    if ((piece.contains("Sequence") || piece.contains("seq")) && !has_text) {
      has_text = true;
      continue;
    }
    const Json& name = member(member(piece, "SpecialToken"), "id");
    const Json& entry =
        member(member(step, "special_tokens"), name.is_string() ? name.get<std::string>() : "");
    // Format 2.0 has the ids in the template itself.
    const Json& ids = member(piece.contains("ids") ? piece : entry, "ids");
    if (ids.size() != 1 || !ids.front().is_number_integer()) {
      refuse_stage("post-processor", pieces);
    }
    (has_text ? out.trailing_ids : out.leading_ids).push_back(ids.front().get<std::int64_t>());
  }
  if (!has_text) {
    refuse_stage("post-processor", pieces);
  }
}

// Decoding always undoes the encoding, so a decoder may ask for no more than that.
void check_decoder(const Json& stage, Alphabet alphabet) {
  for (const Json& step : steps_of(stage, "decoders")) {
    const Json& type = member(step, "type");
    const bool undoes_sentencepiece = replaces(step, kMetaspace, " ") || type == "Metaspace" ||
                                      type == "ByteFallback" || type == "Fuse" || type == "Strip";
    if (alphabet == Alphabet::byte_level ? type != "ByteLevel" : !undoes_sentencepiece) {
      refuse_stage("decoder", step);
    }
  }
}

}  // namespace

CheckpointFile read_json_pipeline(const Json& tokenizer, Definition& out) {
  read_model(member(tokenizer, "model"), out);
  read_spaces(tokenizer, out);
  CheckpointFile file;
  for (const Json& step : steps_of(member(tokenizer, "normalizer"), "normalizers")) {
    file.normalized_options |= replaces(step, " ", kMetaspace) ? kUnescaped : 0;
  }
  // The normalizer puts its prefix before a normalized token's own text too.
  file.normalized_options |= out.space_prefix == SpacePrefix::always ? kNeedsSpace : 0;
  for (const Json& step : steps_of(member(tokenizer, "post_processor"), "processors")) {
    if (member(step, "type") == "TemplateProcessing" && file.leading_ids.empty()) {
      read_template(step, file);
    } else if (member(step, "type") != "ByteLevel") {  // ByteLevel adjusts only offsets.
      refuse_stage("post-processor", step);
    }
  }
  for (const auto& [role, token] : member(tokenizer, "role_to_token").items()) {
    file.roles[role] = token_text(token);
  }
  check_decoder(member(tokenizer, "decoder"), out.alphabet);
  return file;
}

}  // namespace nextok::tokenizer
