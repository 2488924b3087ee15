#include "model/import/vocabulary.h"

#include <fmt/format.h>
#include <llama.h>

#include <algorithm>
#include <unordered_map>

#include "model/import/gguf_writer.h"
#include "model/import/json_file.h"
#include "model/import/keys.h"
#include "model/import/tokenizer_pipeline.h"
#include "nextok/token.h"

namespace nextok::model {
namespace {

namespace fs = std::filesystem;

// The text and the type of each row of a model's embedding.
class TokenTable {
 public:
  // `origin` names the checkpoint in errors.
  TokenTable(std::uint32_t size, std::string origin)
      : origin_(std::move(origin)), texts_(size), types_(size, LLAMA_TOKEN_TYPE_UNUSED) {}

  // Setting a token again changes its type. Throws if its id or its text is another token's.
  void set(const Json& id, const std::string& text, llama_token_type type) {
    const std::optional<Token> token = row(id);
    if (!token) {
      throw InputError(fmt::format("{}: the token {} has the id {}, but vocab_size is {}", origin_,
                                   excerpt(text), excerpt(id), texts_.size()));
    }
    if (text.empty() || text.find('\0') != std::string::npos) {
      refuse_import(fmt::format("the tokenizer's token {}, which is {}", *token, excerpt(text)));
    }
    const auto index = static_cast<std::size_t>(*token);
    if (!texts_[index].empty() && texts_[index] != text) {
      throw InputError(fmt::format("{}: the tokens {} and {} share the id {}", origin_,
                                   excerpt(texts_[index]), excerpt(text), *token));
    }
    if (const Token first = ids_.emplace(text, *token).first->second; first != *token) {
      throw InputError(fmt::format("{}: the token {} has two ids, {} and {}", origin_,
                                   excerpt(text), first, *token));
    }
    texts_[index] = text;
    types_[index] = type;
  }

  [[nodiscard]] std::optional<Token> find(const std::string& text) const {
    const auto found = ids_.find(text);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  // Nothing unless `id` is that of a row.
  [[nodiscard]] std::optional<Token> row(const Json& id) const {
    const bool valid = id.is_number_integer() && id.get<std::uint64_t>() < texts_.size();
    return valid ? std::optional(id.get<Token>()) : std::nullopt;
  }

  // Rows without a token are written as unused ones.
  void write(GgufWriter& writer) const {
    std::vector<std::string> texts = texts_;
    for (std::size_t id = 0; id < texts.size(); ++id) {
      // llama.cpp aborts if two tokens have the same text.
      for (std::string name = fmt::format("[PAD{}]", id); texts[id].empty(); name += '_') {
        if (!ids_.contains(name)) {
          texts[id] = name;
        }
      }
    }
    writer.set("tokenizer.ggml.tokens", texts);
    writer.set("tokenizer.ggml.token_type", types_);
  }

 private:
  std::string origin_;
  std::vector<std::string> texts_;
  std::vector<std::int32_t> types_;
  std::unordered_map<std::string, Token> ids_;
};

void add_token(const Json& id, const Json& token, TokenTable& table) {
  for (const char* option : {"lstrip", "rstrip", "single_word"}) {
    if (member(token, option) == true) {
      refuse_import(fmt::format("the tokenizer's added token {}, which has {} set",
                                excerpt(token_text(token)), option));
    }
  }
  const bool special = member(token, "special") == true;
  table.set(id, token_text(token),
            special ? LLAMA_TOKEN_TYPE_CONTROL : LLAMA_TOKEN_TYPE_USER_DEFINED);
}

// transformers treats each token that the settings name as special, even an ordinary one.
void mark_special(const Json& token, TokenTable& table) {
  const std::string text = token_text(token);
  if (const std::optional<Token> id = table.find(text)) {
    table.set(*id, text, LLAMA_TOKEN_TYPE_CONTROL);
  }
}

TokenTable read_tokens(const fs::path& folder, const Json& tokenizer, const Json& settings,
                       std::uint32_t size) {
  const JsonFields model(member(tokenizer, "model"), (folder / "tokenizer.json").string());
  if (!model["vocab"].is_object()) {
    model.reject("vocab", "an object");
  }
  TokenTable table(size, "the tokenizer of " + folder.string());
  for (const auto& [text, id] : model["vocab"].items()) {
    table.set(id, text, LLAMA_TOKEN_TYPE_NORMAL);
  }
  for (const Json& token : member(tokenizer, "added_tokens")) {
    add_token(member(token, "id"), token, table);
  }
  for (const auto& [id, token] : member(settings, "added_tokens_decoder").items()) {
    const bool digits =
        !id.empty() && id.size() < 10 && id.find_first_not_of("0123456789") == std::string::npos;
    add_token(digits ? Json(std::stoi(id)) : Json(id), token, table);
  }
  for (const char* key : {"bos_token", "eos_token", "unk_token", "pad_token"}) {
    mark_special(member(settings, key), table);
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const Json& token : member(settings, key)) {
      mark_special(token, table);
    }
  }
  return table;
}

// Merges are "left right" in older files, as in a GGUF, and [left, right] in newer ones.
std::vector<std::string> read_merges(const fs::path& path, const Json& tokenizer,
                                     const TokenTable& table) {
  const JsonFields model(member(tokenizer, "model"), path.string());
  if (!model["merges"].is_array() || model["merges"].empty()) {
    model.reject("merges", "a list that is not empty");
  }
  std::vector<std::string> merges;
  for (const Json& merge : model["merges"]) {
    std::string text = merge.is_array() && merge.size() == 2
                           ? token_text(merge[0]) + ' ' + token_text(merge[1])
                           : token_text(merge);
    const std::size_t space = text.find(' ');
    const std::string left = text.substr(0, space);
    const std::string right = space == std::string::npos ? "" : text.substr(space + 1);
    if (!table.find(left) || !table.find(right) || !table.find(left + right)) {
      throw InputError(fmt::format("{}: the merge {} does not join two tokens into a third",
                                   path.string(), excerpt(merge)));
    }
    merges.push_back(std::move(text));
  }
  return merges;
}

// The tokenizer's own end token first, then the ids of the first file that lists any.
std::vector<Token> read_end_tokens(const fs::path& folder, const Json& settings,
                                   const TokenTable& table) {
  std::vector<Token> ends;
  if (const auto own = table.find(token_text(member(settings, "eos_token")))) {
    ends.push_back(*own);
  }
  for (const char* name : {"generation_config.json", "config.json"}) {
    const Json file = read_optional_json_object(folder / name);
    const JsonFields fields(file, (folder / name).string());
    for (const Json& id : fields["eos_token_id"]) {  // A lone number iterates as itself.
      const std::optional<Token> token = table.row(id);
      if (!token) {
        fields.reject("eos_token_id", "ids within the vocabulary");
      }
      if (std::find(ends.begin(), ends.end(), *token) == ends.end()) {
        ends.push_back(*token);
      }
    }
    if (!fields["eos_token_id"].empty()) {
      break;
    }
  }
  if (ends.empty()) {
    // If none is named, llama.cpp takes token 11.
    refuse_import("a model that names no end token (eos_token or eos_token_id)");
  }
  return ends;
}

void write_special_tokens(const fs::path& folder, const Json& settings,
                          const TokenizerPipeline& pipeline, const TokenTable& table,
                          GgufWriter& writer) {
  const std::vector<Token> ends = read_end_tokens(folder, settings, table);
  std::optional<Token> begin =
      table.find(pipeline.leading_token.value_or(token_text(member(settings, "bos_token"))));
  if (!begin && pipeline.leading_token) {
    refuse_import("a tokenizer that starts each text with " + excerpt(*pipeline.leading_token));
  }
  if (!begin) {
    const Json config = read_json_object(folder / "config.json");
    begin = table.row(member(config, "bos_token_id"));
  }
  const auto set_id = [&](const char* role, std::optional<Token> token) {
    if (token) {
      writer.set(fmt::format("tokenizer.ggml.{}_token_id", role),
                 static_cast<std::uint32_t>(*token));
    }
  };
  set_id("bos", begin.value_or(ends.front()));
  set_id("eos", ends.front());
  set_id("unknown", table.find(token_text(member(settings, "unk_token"))));
  set_id("padding", table.find(token_text(member(settings, "pad_token"))));
  writer.set("tokenizer.ggml.add_bos_token", pipeline.leading_token.has_value());
  writer.set("tokenizer.ggml.add_eos_token", false);
  writer.set(kEndTokensKey, ends);
}

// chat_template.jinja overrides the settings, which hold one template or a list of named ones.
void write_chat_templates(const fs::path& folder, const Json& settings, GgufWriter& writer) {
  const std::string key = "tokenizer.chat_template";
  const JsonFields fields(settings, (folder / "tokenizer_config.json").string());
  const Json& given = fields["chat_template"];
  std::error_code ignored;
  if (const fs::path file = folder / "chat_template.jinja"; fs::exists(file, ignored)) {
    writer.set(key, read_checkpoint_text(file));
  } else if (given.is_string()) {
    writer.set(key, given.get<std::string>());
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
    writer.set(key + ".tool_use", read_checkpoint_text(file));
  }
}

}  // namespace

std::string token_text(const Json& token) {
  const Json& text = token.is_object() ? member(token, "content") : token;
  return text.is_string() ? text.get<std::string>() : "";
}

// Older checkpoints name their special tokens in a file of their own.
Json read_tokenizer_settings(const fs::path& folder) {
  Json settings = read_optional_json_object(folder / "tokenizer_config.json");
  if (!settings.contains("added_tokens_decoder")) {
    settings.update(read_optional_json_object(folder / "special_tokens_map.json"));
  }
  return settings;
}

void write_vocabulary(const fs::path& folder, std::uint32_t size, GgufWriter& writer) {
  const fs::path path = folder / "tokenizer.json";
  if (std::error_code ignored; !fs::exists(path, ignored)) {
    refuse_import(folder.string() + ", which has no tokenizer.json");
  }
  const Json tokenizer = read_json_object(path);
  const Json settings = read_tokenizer_settings(folder);
  const TokenizerPipeline pipeline = map_pipeline(tokenizer);
  const TokenTable table = read_tokens(folder, tokenizer, settings, size);
  writer.set("tokenizer.ggml.model", std::string("gpt2"));
  writer.set("tokenizer.ggml.pre", pipeline.pre_tokenizer);
  if (pipeline.nfc) {
    writer.set(kNormalizerKey, std::string("nfc"));
  }
  table.write(writer);
  writer.set("tokenizer.ggml.merges", read_merges(path, tokenizer, table));
  write_special_tokens(folder, settings, pipeline, table, writer);
  write_chat_templates(folder, settings, writer);
}

}  // namespace nextok::model
