#include "request.h"

#include <array>
#include <utility>

#include "engine/open.h"
#include "engine/prompt/prompt.h"
#include "nextok/engine/chat.h"
#include "nextok/engine/constrain.h"
#include "settings.h"

namespace nextok::c {
namespace {

struct TokensView : nextok_tokens {
  std::vector<Token> owned;
};

// With the prompt and what goes with it, and no settings.
ReadRequest read_prompt(const Engine& engine, const nextok_request& given) {
  const std::array ways = {given.text != nullptr, given.chat != nullptr,
                           given.tokens != nullptr || given.token_count != 0};
  if (std::ranges::count(ways, true) != 1) {
    refuse("request", "must have one of text, tokens and chat");
  }
  if (given.parse_special != 0 && given.text == nullptr) {
    refuse("parse_special", "needs text");
  }
  if (given.chat != nullptr) {
    ChatTurn turn = Chat(engine).turn_from_json(given.chat);
    return {.request = std::move(turn.request), .warnings = std::move(turn.warnings)};
  }
  if (given.text == nullptr) {
    return {.request = {.prompt = vector_of(given.tokens, given.token_count, "tokens")}};
  }
  engine::Prompt prompt = {
      engine.tokenize(given.text, {.parse_special = given.parse_special != 0})};
  engine::warn_of_lost_bytes(engine::model_of(engine).tokenizer(), given.text, prompt);
  return {.request = {.prompt = std::move(prompt.tokens)}, .warnings = std::move(prompt.warnings)};
}

void hold_answer(const Engine& engine, const nextok_request& given, ReadRequest& read) {
  if (given.allow_unenforced != 0 && given.json_schema == nullptr) {
    refuse("allow_unenforced", "needs json_schema; chat has a key of that name");
  }
  if (given.json_schema == nullptr && given.grammar == nullptr) {
    return;
  }
  if (given.json_schema != nullptr && given.grammar != nullptr) {
    refuse("grammar", "cannot go with json_schema");
  }
  if (given.chat != nullptr) {
    refuse(given.grammar != nullptr ? "grammar" : "json_schema",
           "cannot go beside chat: give it as a key of that object");
  }
  const Grammar grammar = given.grammar != nullptr
                              ? Grammar::from_gbnf(given.grammar)
                              : Grammar::from_json_schema(given.json_schema, /*strict=*/false);
  if (!grammar.warnings().empty() && given.allow_unenforced == 0) {
    throw InputError(grammar.warnings().front() +
                     ". An answer could break the schema; to accept that, give allow_unenforced");
  }
  read.warnings.insert(read.warnings.end(), grammar.warnings().begin(), grammar.warnings().end());
  constrain(engine, read.request, grammar);
}

}  // namespace

ReadRequest read_request(const Engine& engine, const nextok_request* given) {
  const nextok_request request = options_of(&required(given, "request"), "request");
  ReadRequest read = read_prompt(engine, request);
  hold_answer(engine, request, read);
  Settings settings = resolve(
      request.settings, {.sampling = engine.defaults(), .warnings = std::move(read.warnings)});
  read.warnings = std::move(settings.warnings);
  read.cancel = flag_of(request.cancel);
  read.request.sampling = std::move(settings.sampling);
  read.request.settings = std::move(settings.decoding);
  read.request.cancel = read.cancel.get();
  read.request.keep_end = request.keep_end != 0;
  read.request.keep_start = request.keep_start;
  read.request.cache_scope = string_or(request.cache_scope);
  read.request.cache_prompt = request.no_cache == 0;
  return read;
}

nextok_tokens* new_tokens(std::vector<Token> tokens) {
  return new TokensView{{tokens.data(), tokens.size()}, std::move(tokens)};
}

}  // namespace nextok::c

void nextok_tokens_free(nextok_tokens* tokens) {
  delete static_cast<nextok::c::TokensView*>(tokens);
}
