// What the model is, and its tokenizer. The shapes suit llama.cpp's clients and vLLM's at once.

#include <fmt/format.h>

#include "base/utf8.h"
#include "engine/prompt/prompt.h"
#include "server/limits.h"
#include "server/routes.h"

namespace nextok::server {
namespace {

Json model_json(const Service& service) {
  return {{"id", service.options.model_name},
          {"object", "model"},
          {"created", service.started},
          {"owned_by", "nextok"},
          {"max_model_len", service.engine.info().context}};
}

// The value of a field that has two spellings.
template <class Value>
std::optional<Value> either(Fields& fields, std::optional<Value> (Fields::*read)(std::string_view),
                            std::string_view name, std::string_view alias) {
  const std::optional<Value> by_name = (fields.*read)(name);
  const std::optional<Value> by_alias = (fields.*read)(alias);
  if (by_name && by_alias && by_name != by_alias) {
    throw InputError(fmt::format("{} differs from {}, its other spelling", name, alias));
  }
  return by_name ? by_name : by_alias;
}

Json piece_of(std::string_view bytes) {
  return base::is_utf8(bytes) ? Json(bytes)
                              : Json(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
}

}  // namespace

HttpResponse list_models(Call& call) {
  return {json::dump({{"object", "list"}, {"data", Json::array({model_json(call.service)})}})};
}

HttpResponse describe_model(Call& call) { return {json::dump(model_json(call.service))}; }

HttpResponse tokenize(Call& call) {
  Fields& fields = call.fields;
  const model::Tokenizer& tokenizer = call.service.model->tokenizer();
  fields.text("model");
  const std::optional<std::string> text = either(fields, &Fields::text, "content", "prompt");
  if (!text) {
    throw InputError("content is missing, and so is prompt, its other spelling");
  }
  if (text->size() > kMaxTokenizeBytes) {
    throw HttpError(
        413, fmt::format("the text has {} bytes, more than {}", text->size(), kMaxTokenizeBytes));
  }
  // llama.cpp's `content` gets no start token by default, and vLLM's `prompt` gets one.
  const bool adds_bos = either(fields, &Fields::flag, "add_special", "add_special_tokens")
                            .value_or(fields.take("content") == nullptr);
  engine::Prompt prompt = {
      tokenizer.encode(*text, {.add_bos = adds_bos,
                               .parse_special = fields.flag("parse_special").value_or(true),
                               .limits = {.cancel = call.visit->cancel()}})};
  engine::warn_of_lost_bytes(tokenizer, *text, prompt);
  fields.warn(prompt.warnings);
  const bool with_pieces = fields.flag("with_pieces").value_or(false);
  HttpResponse response = answer(call, {{"count", prompt.tokens.size()},
                                        {"max_model_len", call.service.engine.info().context}});
  // A token at a time, since a tree of a million pieces takes 300 MB.
  std::string& body = response.body;
  body.back() = ',';
  body += R"("tokens":[)";
  for (const Token token : prompt.tokens) {
    body += body.back() == '[' ? "" : ",";
    body += with_pieces ? json::dump({{"id", token}, {"piece", piece_of(tokenizer.bytes(token))}})
                        : std::to_string(token);
  }
  body += "]}";
  return response;
}

HttpResponse detokenize(Call& call) {
  const model::Tokenizer& tokenizer = call.service.model->tokenizer();
  call.fields.text("model");
  const Json* tokens = call.fields.take("tokens");
  if (tokens == nullptr) {
    throw InputError("tokens is missing");
  }
  if (tokens->size() > kMaxDetokenizeIds) {
    throw HttpError(
        413, fmt::format("tokens has {} ids, more than {}", tokens->size(), kMaxDetokenizeIds));
  }
  const std::vector<Token> ids = read_tokens(*tokens, "tokens", tokenizer.size());
  std::size_t bytes = 0;
  for (const Token id : ids) {
    bytes += tokenizer.bytes(id).size();
  }
  if (bytes > kMaxDetokenizeBytes) {
    throw HttpError(413,
                    fmt::format("tokens spell {} bytes, more than {}", bytes, kMaxDetokenizeBytes));
  }
  const std::string text = tokenizer.decode(ids);
  return answer(call, {{"content", text}, {"prompt", text}});
}

HttpResponse tokenizer_info(Call& call) {
  const engine::Model& model = *call.service.model;
  const model::Tokenizer& tokenizer = model.tokenizer();
  Json info = {{"add_bos_token", tokenizer.bos().has_value()},
               {"vocab_size", tokenizer.size()},
               {"model_max_length", call.service.engine.info().context},
               {"chat_template", model.chat_template() ? Json(*model.chat_template()) : Json()}};
  const model::NamedTokens& named = tokenizer.named();
  for (const auto& [key, token] :
       {std::pair("bos_token", named.bos), std::pair("eos_token", named.eos),
        std::pair("pad_token", named.pad)}) {
    info[key] = token ? Json(tokenizer.bytes(*token)) : Json();
  }
  return {json::dump(info)};
}

}  // namespace nextok::server
