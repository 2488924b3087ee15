#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "gguf/checks.h"
#include "gguf/keys.h"
#include "tokenizer/read/read.h"

namespace nextok::tokenizer {
namespace {

using Integers = std::vector<std::int64_t>;

std::string key_of(std::string_view name) { return fmt::format("tokenizer.ggml.{}", name); }

// Converters have written -1 and 2^32 - 1 for "no such token".
std::optional<Token> named_token(const gguf::File& file, std::string_view role,
                                 std::optional<Token> otherwise = {}) {
  const auto token = static_cast<Token>(file.integer(key_of(role) + "_token_id").value_or(-1));
  return token >= 0 ? std::optional(token) : otherwise;
}

void read_tokens(const gguf::File& file, Definition& out) {
  out.spellings = file.strings(gguf::kTokensKey).value();
  out.types.assign(out.spellings.size(), TokenType::normal);
  const auto* types = std::get_if<Integers>(file.find(key_of("token_type")));
  for (std::size_t id = 0; id < out.types.size(); ++id) {
    if (out.spellings[id].empty()) {
      out.types[id] = TokenType::unused;
    } else if (types != nullptr && (*types)[id] != 0) {
      out.types[id] = static_cast<TokenType>((*types)[id]);
    }
  }
  // Some SentencePiece files have tokenizer.json's merges too, which then decide.
  out.merges = file.strings(key_of("merges")).value_or(base::StringList());
  if (const auto* scores = std::get_if<std::vector<float>>(file.find(key_of("scores")))) {
    out.scores = *scores;
  }
}

void read_byte_level(const gguf::File& file, const std::string& name, Definition& out) {
  const auto rules = named_rules();
  const auto found = std::ranges::find(rules, name, &NamedRule::name);
  if (found == rules.end()) {
    out.unsupported = fmt::format("the splitting rule {:.64?} (tokenizer.ggml.pre) of {}", name,
                                  file.path().string());
    return;
  }
  if (file.find(key_of("merges")) == nullptr) {
    gguf::refuse_key(file, key_of("merges"), "is missing");
  }
  out.rule = found->rule;
  out.ignores_merges = file.boolean(gguf::kIgnoreMergesKey).value_or(found->ignores_merges);
  out.adds_bos = found->adds_bos;
}

void read_space_prefix(const gguf::File& file, bool by_default, Definition& out) {
  const std::optional<std::string> scheme = file.string(gguf::kPrependSchemeKey);
  if (scheme == "first" || scheme == "always") {
    out.space_prefix = scheme == "first" ? SpacePrefix::first : SpacePrefix::unless_space;
  } else if (scheme && scheme != "never") {
    gguf::refuse_key(file, gguf::kPrependSchemeKey, "must be first, always or never");
  } else if (!scheme && file.boolean(key_of("add_space_prefix")).value_or(by_default)) {
    out.space_prefix = SpacePrefix::always;
  }
}

void read_scheme(const gguf::File& file, const std::string& model, Definition& out) {
  const std::string rule = file.string(key_of("pre")).value_or("default");
  const bool is_gemma4 = model == "gemma4" || (model == "gpt2" && rule == "gemma4");
  if (model == "llama" || is_gemma4) {
    out.alphabet = Alphabet::sentencepiece;
    out.adds_bos = true;
    read_space_prefix(file, !is_gemma4, out);
  } else if (model == "gpt2") {
    read_byte_level(file, rule, out);
  } else {
    out.unsupported = fmt::format("the tokenizer {:.64?} (tokenizer.ggml.model) of {}", model,
                                  file.path().string());
  }
  if (model == "llama") {
    out.named = {.bos = 1, .eos = 2};
  }
  // Gemma 4 needs BOS, and its first files say otherwise.
  out.adds_bos = file.boolean(key_of("add_bos_token")).value_or(out.adds_bos) || is_gemma4 ||
                 file.boolean(gguf::kAddBosKey).value_or(false);
  out.nfc = file.boolean(key_of("normalizer.nfc")).value_or(false);
  if (const std::optional<std::string> normalizer = file.string(gguf::kNormalizerKey)) {
    if (*normalizer != "nfc") {
      throw InputError(fmt::format("model file {} asks for the unknown normalizer {:?}",
                                   file.path().string(), *normalizer));
    }
    out.nfc = true;
  }
}

void read_roles(const gguf::File& file, Definition& out) {
  const auto either = [&](const char* role, const char* older) {
    return named_token(file, role, named_token(file, older));
  };
  out.named = {.bos = named_token(file, "bos", out.named.bos),
               .eos = named_token(file, "eos", out.named.eos),
               .pad = named_token(file, "padding"),
               .unk = named_token(file, "unknown"),
               .sep = named_token(file, "seperator"),  // So the format spells it.
               .mask = named_token(file, "mask"),
               .infill_prefix = either("fim_pre", "prefix"),
               .infill_suffix = either("fim_suf", "suffix"),
               .infill_middle = either("fim_mid", "middle"),
               .infill_file = named_token(file, "fim_sep")};
  if (out.named.eos && file.boolean(key_of("add_eos_token")) == true) {
    out.appended = {*out.named.eos};
  }
  for (const char* role : {"eot", "eom", "fim_pad", "fim_rep", "fim_sep"}) {
    if (const std::optional<Token> token = named_token(file, role)) {
      out.end_tokens.push_back(*token);
    }
  }
  const auto is_token = [&](std::int64_t id) { return id >= 0 && id < std::ssize(out.types); };
  // The model's card warns of a list that is not all ids.
  if (const auto* ids = std::get_if<Integers>(file.find(gguf::kEndTokensKey));
      ids != nullptr && std::ranges::all_of(*ids, is_token)) {
    out.end_tokens.insert(out.end_tokens.end(), ids->begin(), ids->end());
  }
  for (const char* key : {gguf::kStandardSuppressKey, gguf::kSuppressTokensKey}) {
    for (const std::int64_t id : file.integers(key).value_or(Integers())) {
      if (is_token(id)) {  // An id past the vocabulary is never picked.
        out.suppressed.push_back(static_cast<Token>(id));
      }
    }
  }
  for (const char* key : {"tokenizer.chat_template", "tokenizer.chat_template.tool_use"}) {
    if (const auto* source = std::get_if<std::string>(file.find(key))) {
      out.chat_templates += *source;
    }
  }
}

void read_added_options(const gguf::File& file, Definition& out) {
  const Integers pairs = file.integers(gguf::kAddedTokenOptionsKey).value_or(Integers());
  for (std::size_t at = 0; at + 1 < pairs.size(); at += 2) {
    out.added_options[static_cast<Token>(pairs[at])] = static_cast<int>(pairs[at + 1]);
  }
  // The standard keys cannot say that Phi-3's markers swallow white space. Only its name tells.
  std::string name = file.string("general.name").value_or("");
  std::ranges::transform(name, name.begin(), [](unsigned char each) { return std::tolower(each); });
  if (name.find("phi-3") == std::string::npos && name.find("phi3") == std::string::npos) {
    return;
  }
  for (std::size_t id = 0; id < out.types.size(); ++id) {
    const std::string_view spelling = out.spellings[id];
    if (out.types[id] != TokenType::normal && spelling != "<unk>" && spelling != "<s>" &&
        spelling != "<|endoftext|>") {
      out.added_options[static_cast<Token>(id)] |= kStripsRight;
    }
  }
}

}  // namespace

Definition read_gguf(const gguf::File& file) {
  const std::string model = file.string(key_of("model")).value_or("none");
  if (model == "none" || model == "no_vocab") {
    throw InputError(fmt::format("model file {} has no tokenizer", file.path().string()));
  }
  gguf::check_vocabulary(file);
  Definition out;
  out.origin = fmt::format("{} of model file {}", gguf::kTokensKey, file.path().string());
  read_tokens(file, out);
  read_scheme(file, model, out);
  read_roles(file, out);
  read_added_options(file, out);
  return out;
}

}  // namespace nextok::tokenizer
