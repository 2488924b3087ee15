#include "request.h"

#include <array>
#include <utility>

#include "nextok/json/options.h"
#include "settings.h"

namespace nextok::c {
namespace {

struct TokensView : nextok_tokens {
  std::vector<Token> owned;
};

// Reads `messages`, and the options beside them.
Prompt read_chat(std::string_view text, Options& options) {
  json::OrderedJson fields = json::parse_ordered(text);
  json::check_keys<OptionSet<RequestOptions, ChatOptions>>(fields, "chat", {"messages"});
  json::read_options(fields, options);
  return json::to_value(std::move(fields["messages"]));
}

Prompt read_prompt(const nextok_request& given, Options& options) {
  const std::array ways = {given.text != nullptr, given.chat != nullptr,
                           given.tokens != nullptr || given.token_count != 0};
  if (std::ranges::count(ways, true) != 1) {
    refuse("request", "must have one of text, tokens and chat");
  }
  if (given.chat != nullptr && (given.grammar != nullptr || given.json_schema != nullptr)) {
    refuse(given.grammar != nullptr ? "grammar" : "json_schema",
           "cannot go beside chat: give it as a key of that object");
  }
  if (given.chat != nullptr) {
    return read_chat(given.chat, options);
  }
  if (given.text == nullptr) {
    return vector_of(given.tokens, given.token_count, "tokens");
  }
  return RawPrompt{given.text};
}

// A field that is 0 or null is not given.
void read_fields(const nextok_request& given, Options& options) {
  const auto take = [&](auto field, bool is_set, const auto& value) {
    if (is_set) {
      options.set(field, value);
    }
  };
  if (!options.is_given("parse_special")) {
    options.set(&RequestOptions::parse_special, false, Source::fallback);
  }
  take(&RequestOptions::parse_special, given.parse_special != 0, true);
  take(&RequestOptions::keep_end, given.keep_end != 0, true);
  take(&RequestOptions::keep_start, given.keep_start != 0, given.keep_start);
  take(&RequestOptions::cache_scope, given.cache_scope != nullptr, string_or(given.cache_scope));
  take(&RequestOptions::cache_prompt, given.no_cache != 0, false);
  take(&RequestOptions::allow_unenforced, given.allow_unenforced != 0, true);
  if (given.grammar != nullptr && *given.grammar == 0) {
    refuse("grammar", "is empty");
  }
  take(&RequestOptions::grammar, given.grammar != nullptr, string_or(given.grammar));
  if (given.json_schema != nullptr) {
    options.set(&RequestOptions::json_schema, JsonValue::parse(given.json_schema, "json_schema"));
  }
}

}  // namespace

ReadRequest read_request(const Engine& engine, const nextok_request* pointer) {
  const nextok_request given = options_of(&required(pointer, "request"), "request");
  const CancelFlag cancel = flag_of(given.cancel);
  GenerateRequest request = {.options = options_for<Options>(given.settings, "a request"),
                             .cancel = cancel.get()};
  request.prompts.push_back(read_prompt(given, request.options));
  read_fields(given, request.options);
  PreparedRequest prepared = prepare(engine, std::move(request));
  return {std::move(prepared.request), cancel, std::move(prepared.warnings)};
}

nextok_tokens* new_tokens(std::vector<Token> tokens) {
  return new TokensView{{tokens.data(), tokens.size()}, std::move(tokens)};
}

}  // namespace nextok::c

void nextok_tokens_free(nextok_tokens* tokens) {
  delete static_cast<nextok::c::TokensView*>(tokens);
}
