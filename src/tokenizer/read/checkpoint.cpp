// Joins what a checkpoint's configuration files say of its tokenizer, as transformers does.

#include <algorithm>
#include <array>
#include <iterator>

#include "json/file.h"
#include "tokenizer/read/formats.h"
#include "tokenizer/read/read.h"

namespace nextok::tokenizer {
namespace {

namespace fs = std::filesystem;

fs::path file_in(const fs::path& folder) {
  for (const char* name : {"tokenizer.json", "tokenizer.model"}) {
    if (json::is_present(folder / name)) {
      return folder / name;
    }
  }
  throw Unsupported(folder.string() + ", which has no tokenizer.json and no tokenizer.model");
}

void add_from_settings(const json::Json& settings, int normalized_options, TokenList& tokens) {
  for (const auto& [id, token] : json::member(settings, "added_tokens_decoder").items()) {
    const bool is_number =
        !id.empty() && id.size() < 10 && id.find_first_not_of("0123456789") == std::string::npos;
    tokens.add(is_number ? json::Json(std::stoi(id)) : json::Json(id), token, normalized_options);
  }
  // transformers treats each token that the settings name as special, even an ordinary one.
  for (const char* key : {"bos_token", "eos_token", "unk_token", "pad_token"}) {
    tokens.mark_special(token_text(json::member(settings, key)));
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const json::Json& token : json::member(settings, key)) {
      tokens.mark_special(token_text(token));
    }
  }
}

// What tokenizer.json holds itself, a tokenizer.model leaves to the other files.
void complete_sentencepiece(const fs::path& folder, const json::Json& settings, TokenList& tokens,
                            Definition& out) {
  const json::Json added = json::read_optional_object(folder / "added_tokens.json");
  for (const auto& [text, id] : added.items()) {
    tokens.add(id, text, 0);
  }
  if (json::member(settings, "add_prefix_space") == false) {
    out.space_prefix = SpacePrefix::none;
  } else if (json::member(settings, "legacy") == false && out.space_prefix != SpacePrefix::none) {
    out.space_prefix = SpacePrefix::first;
  }
}

// A multimodal checkpoint may name its tokens only in the text model's settings.
json::Json read_token_ids(const fs::path& file) {
  json::Json settings = json::read_optional_object(file);
  for (const char* key : {"bos_token_id", "eos_token_id"}) {
    if (json::member(settings, key).is_null()) {
      settings[key] = json::Json(json::member(json::member(settings, "text_config"), key));
    }
  }
  return settings;
}

// The tokenizer's own end token first, then the ids of the first file that lists any.
void read_end_tokens(const fs::path& folder, const TokenList& tokens, std::vector<Token>& ends) {
  for (const char* name : {"generation_config.json", "config.json"}) {
    const json::Json file = read_token_ids(folder / name);
    const json::Fields fields(file, (folder / name).string());
    for (const json::Json& id : fields["eos_token_id"]) {  // A lone number iterates as itself.
      const std::optional<Token> token = tokens.token_at(id);
      if (!token) {
        fields.reject("eos_token_id", "ids within the vocabulary");
      }
      if (std::ranges::count(ends, *token) == 0) {
        ends.push_back(*token);
      }
    }
    if (!fields["eos_token_id"].empty()) {
      break;
    }
  }
}

void name_tokens(const CheckpointFile& file, const json::Json& settings, TokenList& tokens,
                 Definition& out) {
  NamedTokens& named = out.named;
  for (const auto& [key, role] :
       {std::pair("bos_token", &named.bos), std::pair("eos_token", &named.eos),
        std::pair("unk_token", &named.unk), std::pair("pad_token", &named.pad)}) {
    const std::optional<Token> token = tokens.find(token_text(json::member(settings, key)));
    *role = token ? token : *role;
  }
  const auto known = [&](std::int64_t id) {
    const std::optional<Token> token = tokens.token_at(id);
    return token ? *token
                 : throw Unsupported("a post-processor that adds the unknown id " +
                                     std::to_string(id));
  };
  std::ranges::transform(file.trailing_ids, std::back_inserter(out.appended), known);
  if (file.leading_ids.size() == 1) {
    named.bos = known(file.leading_ids[0]);
  } else {
    std::ranges::transform(file.leading_ids, std::back_inserter(out.prepended), known);
  }
  if (named.eos) {
    out.end_tokens.push_back(*named.eos);
  }
}

}  // namespace

std::string token_text(const json::Json& token) {
  const json::Json& text = token.is_object() ? json::member(token, "content") : token;
  return text.is_string() ? text.get<std::string>() : "";
}

// Older checkpoints name their special tokens in a file of their own.
json::Json read_settings(const fs::path& folder) {
  json::Json settings = json::read_optional_object(folder / "tokenizer_config.json");
  if (!settings.contains("added_tokens_decoder")) {
    settings.update(json::read_optional_object(folder / "special_tokens_map.json"));
  }
  return settings;
}

// Only transformers 4 writes add_bos_token, and it obeys that in these classes alone.
bool asks_for_bos(const json::Json& settings) {
  constexpr auto kClasses =
      std::to_array<std::string_view>({"LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer",
                                       "GPTNeoXTokenizer", "CohereTokenizer"});
  const json::Json& name = json::member(settings, "tokenizer_class");
  return json::member(settings, "add_bos_token") == true &&
         !token_text(json::member(settings, "bos_token")).empty() &&
         std::ranges::any_of(kClasses, [&](std::string_view known) {
           return name.is_string() && name.get_ref<const std::string&>().starts_with(known);
         });
}

bool is_checkpoint(const fs::path& path) {
  std::error_code ignored;
  return path.extension() == ".json" || path.extension() == ".model" ||
         fs::is_directory(path, ignored);
}

Definition read_checkpoint(const fs::path& given, std::size_t size) {
  std::error_code ignored;
  const fs::path path = fs::is_directory(given, ignored) ? file_in(given) : given;
  const bool is_json = path.extension() == ".json";
  // A file under another name need not belong with the files around it.
  const bool has_settings = path.stem() == "tokenizer";
  const fs::path folder = path.parent_path();
  json::Json settings = has_settings ? read_settings(folder) : json::Json::object();

  Definition out;
  // Gemma 3's text-only models have no row for the image token that their tokenizer adds.
  TokenList tokens(path.string(), size, token_text(json::member(settings, "image_token")));
  const CheckpointFile file =
      (is_json ? read_tokenizer_json : read_sentencepiece_model)(path, tokens, out);
  for (const auto& [role, text] : file.roles) {
    settings.emplace(role, text);
  }
  if (!is_json && has_settings) {
    complete_sentencepiece(folder, settings, tokens, out);
  }
  add_from_settings(settings, file.normalized_options, tokens);
  name_tokens(file, settings, tokens, out);
  out.adds_bos =
      is_json ? file.leading_ids.size() == 1 : json::member(settings, "add_bos_token") != false;
  out.settings_add_bos = asks_for_bos(settings);
  if (!is_json && out.named.eos && json::member(settings, "add_eos_token") == true) {
    out.appended = {*out.named.eos};
  }
  if (has_settings) {
    read_end_tokens(folder, tokens, out.end_tokens);
    const json::Json config = read_token_ids(folder / "config.json");
    out.named.bos =
        out.named.bos ? out.named.bos : tokens.token_at(json::member(config, "bos_token_id"));
  }
  if (!out.end_tokens.empty()) {
    out.named.eos = out.end_tokens.front();
  }
  tokens.write(out);
  if (out.spellings.empty()) {
    throw InputError(path.string() + " has no tokens");
  }
  out.scores.resize(out.scores.empty() ? 0 : out.spellings.size());
  return out;
}

}  // namespace nextok::tokenizer
