#include "model/import/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "gguf/keys.h"
#include "model/import/common.h"
#include "tokenizer/pipeline.h"
#include "tokenizer/read/read.h"

namespace nextok::model {
namespace {

namespace fs = std::filesystem;

using tokenizer::Definition;

Definition read_tokenizer(const fs::path& folder, std::uint32_t size) {
  try {
    Definition definition = tokenizer::read_checkpoint(folder, size);
    if (!definition.prepended.empty() || !definition.appended.empty()) {
      refuse_import("a tokenizer whose post-processor or add_eos_token adds more than BOS");
    }
    if (definition.end_tokens.empty()) {
      refuse_import("a model that names no end token (eos_token or eos_token_id)");
    }
    static_cast<void>(tokenizer::Pipeline(definition));  // That checks the merges.
    return definition;
  } catch (const tokenizer::Unsupported& unsupported) {
    refuse_import(unsupported.feature());
  }
}

// The name of a splitting rule also says whether a word that is a token skips the merges.
void write_byte_level(const Definition& definition, gguf::Writer& writer) {
  const auto rules = tokenizer::named_rules();
  auto named = std::ranges::find_if(rules, [&](const tokenizer::NamedRule& each) {
    return each.rule == definition.rule && each.ignores_merges == definition.ignores_merges;
  });
  if (named == rules.end()) {
    named = std::ranges::find(rules, definition.rule, &tokenizer::NamedRule::rule);
    writer.set(gguf::kIgnoreMergesKey, definition.ignores_merges);
  }
  writer.set("tokenizer.ggml.model", std::string("gpt2"));
  writer.set("tokenizer.ggml.pre", std::string(named->name));
}

// We go by the merges where there are some. Other programs know only scores, so each token gets
// that of its first merge.
std::vector<float> scores_from_merges(const Definition& definition) {
  std::map<std::string, float, std::less<>> first_merges;
  for (std::size_t rank = 0; rank < definition.merges.size(); ++rank) {
    std::string joined(definition.merges[rank]);
    std::erase(joined, ' ');
    first_merges.emplace(std::move(joined), -static_cast<float>(rank));
  }
  std::vector<float> scores;
  for (const std::string_view spelling : definition.spellings) {
    const auto found = first_merges.find(spelling);
    scores.push_back(found != first_merges.end() ? found->second : -1e9F);
  }
  return scores;
}

void write_sentencepiece(const Definition& definition, gguf::Writer& writer) {
  using enum tokenizer::SpacePrefix;
  const tokenizer::SpacePrefix prefix = definition.space_prefix;
  writer.set("tokenizer.ggml.model", std::string("llama"));
  writer.set("tokenizer.ggml.scores",
             definition.scores.empty() ? scores_from_merges(definition) : definition.scores);
  writer.set("tokenizer.ggml.add_space_prefix", prefix != none);
  if (prefix == first || prefix == unless_space) {
    writer.set(gguf::kPrependSchemeKey, std::string(prefix == first ? "first" : "always"));
  }
}

// Rows without a token are written as unused ones.
void write_tokens(const Definition& definition, gguf::Writer& writer) {
  std::set<std::string_view> taken;
  for (const std::string_view spelling : definition.spellings) {
    if (spelling.starts_with("[PAD")) {
      taken.insert(spelling);
    }
  }
  base::StringList spellings;
  std::vector<std::int32_t> types;
  for (std::size_t id = 0; id < definition.types.size(); ++id) {
    std::string spelling(definition.spellings[id]);
    if (spelling.empty()) {
      // llama.cpp aborts if two tokens have the same text.
      for (spelling = fmt::format("[PAD{}]", id); taken.contains(spelling);) {
        spelling += '_';
      }
    }
    spellings.push_back(spelling);
    types.push_back(static_cast<std::int32_t>(definition.types[id]));
  }
  writer.set(gguf::kTokensKey, spellings);
  writer.set("tokenizer.ggml.token_type", types);
}

void write_added_options(const Definition& definition, gguf::Writer& writer) {
  // On its own, kNormalized only orders the search among byte-level tokens that overlap.
  bool matter = definition.alphabet == tokenizer::Alphabet::sentencepiece;
  std::vector<std::int32_t> pairs;
  for (const auto& [token, options] : definition.added_options) {
    matter = matter || options != tokenizer::kNormalized;
    pairs.insert(pairs.end(), {token, options});
  }
  if (matter && !pairs.empty()) {
    writer.set(gguf::kAddedTokenOptionsKey, pairs);
  }
}

void write_special_tokens(const Definition& definition, gguf::Writer& writer) {
  const tokenizer::NamedTokens& named = definition.named;
  for (const auto& [role, token] :
       {std::pair("bos", named.bos ? named.bos : named.eos), std::pair("eos", named.eos),
        std::pair("unknown", named.unk), std::pair("padding", named.pad)}) {
    if (token) {
      writer.set(fmt::format("tokenizer.ggml.{}_token_id", role),
                 static_cast<std::uint32_t>(*token));
    }
  }
  writer.set("tokenizer.ggml.add_bos_token", definition.adds_bos);
  writer.set("tokenizer.ggml.add_eos_token", false);
  writer.set(gguf::kEndTokensKey, definition.end_tokens);
}

// With LF for CRLF, as Python reads a text file.
std::string read_template(const fs::path& file) {
  std::string text = json::read_text(file);
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') {
      text[kept++] = text[at];
    }
  }
  text.resize(kept);
  return text;
}

// Only a multimodal checkpoint has a processor, which is what reads this file in transformers.
std::optional<std::string> read_processor_template(const fs::path& folder) {
  if (!json::read_optional_object(folder / "config.json").contains("text_config")) {
    return std::nullopt;
  }
  const fs::path path = folder / kProcessorTemplateFile;
  const Json file = json::read_optional_object(path);
  const json::Fields fields(file, path.string());
  if (!fields.has("chat_template")) {
    return std::nullopt;
  }
  if (!fields["chat_template"].is_string()) {
    fields.reject("chat_template", "a string");
  }
  return fields["chat_template"].get<std::string>();
}

// chat_template.jinja overrides the settings, which hold one template or a list of named ones.
void write_chat_templates(const fs::path& folder, const Json& settings, gguf::Writer& writer) {
  const std::string key = "tokenizer.chat_template";
  const json::Fields fields(settings, (folder / "tokenizer_config.json").string());
  const Json& given = fields["chat_template"];
  std::error_code ignored;
  if (const fs::path file = folder / "chat_template.jinja"; fs::exists(file, ignored)) {
    writer.set(key, read_template(file));
  } else if (given.is_string()) {
    writer.set(key, given.get<std::string>());
  } else if (given.is_null()) {
    if (const std::optional<std::string> source = read_processor_template(folder)) {
      writer.set(key, *source);
    }
  } else {
    for (const Json& entry : given) {
      if (!member(entry, "name").is_string() || !member(entry, "template").is_string()) {
        fields.reject("chat_template", "a string, or a list of names and templates");
      }
      const auto name = entry["name"].get<std::string>();
      writer.set(name == "default" ? key : fmt::format("{}.{}", key, name),
                 entry["template"].get<std::string>());
    }
  }
  if (const fs::path file = folder / kToolTemplateFile; fs::exists(file, ignored)) {
    writer.set(key + ".tool_use", read_template(file));
  }
}

}  // namespace

// The keys and their order must stay as they are for a checkpoint that an earlier release imports,
// since snapshots name the model by a hash of the file.
void write_vocabulary(const fs::path& folder, std::uint32_t size, gguf::Writer& writer) {
  const Definition definition = read_tokenizer(folder, size);
  const bool is_byte_level = definition.alphabet == tokenizer::Alphabet::byte_level;
  (is_byte_level ? write_byte_level : write_sentencepiece)(definition, writer);
  if (definition.nfc) {
    writer.set(gguf::kNormalizerKey, std::string("nfc"));
  }
  write_tokens(definition, writer);
  if (is_byte_level || !definition.merges.empty()) {
    writer.set("tokenizer.ggml.merges", definition.merges);
  }
  write_added_options(definition, writer);
  write_special_tokens(definition, writer);
  write_chat_templates(folder, tokenizer::read_settings(folder), writer);
}

}  // namespace nextok::model
