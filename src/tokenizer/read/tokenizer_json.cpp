// The vocabulary and the merges are nearly all of a tokenizer.json, which may have 30 MB. simdjson
// reads those two in place, and the rest is handed on as an ordinary JSON value.

#include <fmt/format.h>
#include <simdjson.h>

#include <bitset>

#include "json/file.h"
#include "tokenizer/read/formats.h"

namespace nextok::tokenizer {
namespace {

namespace dom = simdjson::dom;

// The file, with null for its vocabulary and its merges.
json::Json without_lists(dom::object object, bool is_model = false) {
  json::Json out = json::Json::object();
  for (const auto [key, value] : object) {
    json::Json& copy = out[std::string(key)];
    if (!is_model && key == "model" && value.is_object()) {
      copy = without_lists(value.get_object().value_unsafe(), true);
    } else if (!is_model || (key != "vocab" && key != "merges")) {
      copy = json::Json::parse(simdjson::minify(value));
    }
  }
  return out;
}

// Returns which bytes have a token of their own.
std::bitset<256> read_vocabulary(dom::object vocabulary, Alphabet alphabet, TokenList& tokens) {
  std::bitset<256> has_byte;
  std::string bytes;
  for (const auto [text, id] : vocabulary) {
    const std::optional<char> byte =
        alphabet == Alphabet::sentencepiece ? byte_named(text) : std::nullopt;
    tokens.set(id.is_int64() ? id.get_int64().value_unsafe() : -1, text,
               byte ? TokenType::byte : TokenType::normal);
    bytes.assign(byte ? 1 : 0, byte.value_or(0));
    if (!byte && text.size() <= 2 && !append_bytes(alphabet, text, bytes)) {
      continue;
    }
    if (bytes.size() == 1) {
      has_byte.set(static_cast<std::uint8_t>(bytes[0]));
    }
  }
  return has_byte;
}

// Merges are "left right" in older files, as in a GGUF, and [left, right] in newer ones.
void read_merges(dom::array merges, const std::filesystem::path& path, Definition& out) {
  out.merges.reserve(merges.size());
  std::string joined;
  for (const dom::element merge : merges) {
    std::string_view left;
    std::string_view right;
    if (merge.get(left) == simdjson::SUCCESS) {
      out.merges.push_back(left);
    } else if (merge.at(0).get(left) == simdjson::SUCCESS &&
               merge.at(1).get(right) == simdjson::SUCCESS) {
      out.merges.push_back((joined.assign(left) += ' ') += right);
    } else {
      throw InputError(
          fmt::format("{}: merge {} must be two tokens", path.string(), out.merges.size()));
    }
  }
}

}  // namespace

CheckpointFile read_tokenizer_json(const std::filesystem::path& path, TokenList& tokens,
                                   Definition& out) {
  const std::string text = json::read_text(path, simdjson::SIMDJSON_PADDING);
  const auto parser = std::make_shared<dom::parser>();
  dom::object root;
  if (parser->allocate(text.size(), json::kMaxFileDepth) != simdjson::SUCCESS) {
    throw std::bad_alloc();
  }
  if (const auto error = parser->parse(text).get(root); error != simdjson::SUCCESS) {
    json::parse_object(text, path.string());  // Its message says where the fault is.
    throw InputError(
        fmt::format("{} cannot be read: {}", path.string(), simdjson::error_message(error)));
  }
  if (!root["model"].is_object()) {
    throw InputError(fmt::format("{} is not a tokenizer.json: it has no model", path.string()));
  }
  const json::Json rest = without_lists(root);
  CheckpointFile file = read_json_pipeline(rest, out);
  file.texts = parser;

  dom::object vocabulary;
  dom::array merges;
  if (root["model"]["vocab"].get(vocabulary) != simdjson::SUCCESS) {
    throw InputError(fmt::format("{}: vocab must be an object", path.string()));
  }
  if (root["model"]["merges"].get(merges) != simdjson::SUCCESS) {
    throw InputError(fmt::format("{}: merges must be a list", path.string()));
  }
  const std::bitset<256> has_byte = read_vocabulary(vocabulary, out.alphabet, tokens);
  // Without an unk_token, tokenizers drops such a byte, as we do.
  if (!has_byte.all() && !json::member(rest["model"], "unk_token").is_null()) {
    throw Unsupported("a tokenizer that falls back on its unk_token for some bytes");
  }
  read_merges(merges, path, out);
  if (out.merges.empty() && out.alphabet == Alphabet::sentencepiece) {
    throw Unsupported("a tokenizer with byte_fallback and no merges");
  }
  out.checks_merges = true;
  for (const json::Json& token : json::member(rest, "added_tokens")) {
    tokens.add(json::member(token, "id"), token, file.normalized_options);
  }
  return file;
}

}  // namespace nextok::tokenizer
