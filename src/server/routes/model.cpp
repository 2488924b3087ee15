// What the model is, and its tokenizer. The shapes suit llama.cpp's clients and vLLM's at once.

#include <fmt/format.h>

#include "base/check_settings.h"
#include "base/utf8.h"
#include "server/limits.h"
#include "server/routes/routes.h"

namespace nextok::server {
namespace {

Json model_json(const Service& service) {
  return {{"id", service.options.model_name},
          {"object", "model"},
          {"created", service.started},
          {"owned_by", "nextok"},
          {"max_model_len", service.engine.info().context}};
}

// Reads a field that has two names. If both are given, they must agree.
template <class Value>
std::optional<Value> read_aliased(RequestBody& body,
                                  std::optional<Value> (RequestBody::*read)(std::string_view),
                                  std::string_view name, std::string_view alias) {
  const std::optional<Value> by_name = (body.*read)(name);
  const std::optional<Value> by_alias = (body.*read)(alias);
  if (by_name && by_alias && by_name != by_alias) {
    throw InputError(name, fmt::format("{} differs from {}, its other spelling", name, alias));
  }
  return by_name ? by_name : by_alias;
}

Json piece_of(std::string_view bytes) {
  return base::is_utf8(bytes) ? Json(bytes)
                              : Json(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
}

}  // namespace

HttpResponse list_models(RequestContext& context) {
  return {json::dump({{"object", "list"}, {"data", Json::array({model_json(context.service)})}})};
}

HttpResponse describe_model(RequestContext& context) {
  return {json::dump(model_json(context.service))};
}

HttpResponse tokenize(RequestContext& context) {
  RequestBody& body = context.body;
  const Model& model = context.service.engine.model();
  body.text("model");
  const std::optional<std::string> text =
      read_aliased(body, &RequestBody::text, "content", "prompt");
  if (!text) {
    throw InputError("content is missing, and so is prompt, its other spelling");
  }
  if (text->size() > kMaxTokenizeBytes) {
    throw HttpError(
        413, fmt::format("the text has {} bytes, more than {}", text->size(), kMaxTokenizeBytes));
  }
  // llama.cpp's `content` gets no start token by default, and vLLM's `prompt` gets one.
  const bool adds_bos = read_aliased(body, &RequestBody::flag, "add_special", "add_special_tokens")
                            .value_or(body.take("content") == nullptr);
  const Tokenized prompt =
      model.tokenize(*text, {.add_bos = adds_bos,
                             .parse_special = body.flag("parse_special").value_or(true),
                             .cancel = context.ticket->cancel()});
  body.warn(prompt.warnings);
  const bool with_pieces = body.flag("with_pieces").value_or(false);
  HttpResponse response = post_response(
      context,
      {{"count", prompt.tokens.size()}, {"max_model_len", context.service.engine.info().context}});
  // Write a token at a time, since a million pieces take 300 MB as Json values.
  std::string& out = response.body;
  out.back() = ',';
  out += R"("tokens":[)";
  for (const Token token : prompt.tokens) {
    out += out.back() == '[' ? "" : ",";
    out += with_pieces
               ? json::dump({{"id", token}, {"piece", piece_of(model.vocabulary().bytes(token))}})
               : std::to_string(token);
  }
  out += "]}";
  return response;
}

HttpResponse detokenize(RequestContext& context) {
  const Model& model = context.service.engine.model();
  context.body.text("model");
  const OrderedJson* tokens = context.body.take("tokens");
  if (tokens == nullptr) {
    throw InputError("tokens is missing");
  }
  if (tokens->size() > kMaxDetokenizeIds) {
    throw HttpError(
        413, fmt::format("tokens has {} ids, more than {}", tokens->size(), kMaxDetokenizeIds));
  }
  const std::vector<Token> ids = read_tokens(*tokens, "tokens");
  std::size_t bytes = 0;
  for (const Token id : ids) {
    base::check_id("tokens", id, model.vocabulary().size());
    bytes += model.vocabulary().bytes(id).size();
  }
  if (bytes > kMaxDetokenizeBytes) {
    throw HttpError(413,
                    fmt::format("tokens spell {} bytes, more than {}", bytes, kMaxDetokenizeBytes));
  }
  const std::string text = model.detokenize(ids);
  return post_response(context, {{"content", text}, {"prompt", text}});
}

HttpResponse tokenizer_info(RequestContext& context) {
  const Engine& engine = context.service.engine;
  const ModelInfo& model = engine.model().info();
  Json info = {{"add_bos_token", model.adds_bos},
               {"vocab_size", engine.vocabulary().size()},
               {"model_max_length", engine.info().context},
               {"chat_template", model.chat_template ? Json(*model.chat_template) : Json()}};
  for (const auto& [key, token] :
       {std::pair("bos_token", model.bos), std::pair("eos_token", model.eos),
        std::pair("pad_token", model.pad)}) {
    info[key] = token ? Json(engine.vocabulary().bytes(*token)) : Json();
  }
  return {json::dump(info)};
}

}  // namespace nextok::server
