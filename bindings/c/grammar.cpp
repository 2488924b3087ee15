#include "nextok/grammar.h"

#include <array>
#include <utility>

#include "reply_parts.h"
#include "request.h"
#include "tokenizer.h"

namespace c = nextok::c;
using nextok::Grammar;
using nextok::Matcher;

struct nextok_grammar : c::Handle<c::Kind::grammar> {
  Grammar grammar;
};

struct nextok_token_index : c::Handle<c::Kind::token_index> {
  nextok::TokenIndex index;
};

namespace {

Grammar compile(const nextok_grammar_options& given) {
  const std::array ways = {given.json_schema != nullptr, given.gbnf != nullptr,
                           given.regex != nullptr, given.choices != nullptr};
  if (std::ranges::count(ways, true) != 1) {
    c::refuse("options", "must have one of json_schema, gbnf, regex and choices");
  }
  if (given.json_schema != nullptr) {
    return Grammar::from_json_schema(given.json_schema, given.allow_unenforced == 0,
                                     given.open_objects != 0);
  }
  if (given.allow_unenforced != 0 || given.open_objects != 0) {
    c::refuse(given.open_objects != 0 ? "open_objects" : "allow_unenforced", "needs json_schema");
  }
  if (given.choices != nullptr) {
    return Grammar::from_choices(c::strings_of(given.choices, given.choice_count, "choices"));
  }
  return given.gbnf != nullptr ? Grammar::from_gbnf(given.gbnf) : Grammar::from_regex(given.regex);
}

nextok_matcher* new_matcher(std::shared_ptr<Matcher> matcher) {
  const auto for_a_loop = [own = matcher.get()]() -> std::shared_ptr<nextok::Constraint> {
    if (own->size() != 0) {
      c::refuse("matcher", "must have no tokens, since a loop starts a reply");
    }
    return own->fork();
  };
  return new nextok_matcher{{}, std::move(matcher), for_a_loop};
}

Matcher& matcher_of(const nextok_matcher* matcher) {
  return *c::handle_of(matcher, "matcher").matcher;
}

}  // namespace

nextok_status nextok_grammar_new(const nextok_grammar_options* options, nextok_grammar** out) {
  return c::guard_out(out, [&] {
    Grammar grammar = compile(c::options_of(&c::required(options, "options"), "options"));
    for (const std::string& warning : grammar.warnings()) {
      c::log(NEXTOK_LOG_WARNING, warning);
    }
    return new nextok_grammar{{}, std::move(grammar)};
  });
}

void nextok_grammar_free(nextok_grammar* grammar) { c::free_handle(grammar); }

nextok_status nextok_grammar_accepts(const nextok_grammar* grammar, const char* text,
                                     size_t text_size, nextok_bool* out) {
  return c::guard_out(out, [&] {
    const std::span<const char> bytes = c::span_of(text, text_size, "text");
    return c::handle_of(grammar, "grammar").grammar.accepts({bytes.data(), bytes.size()}) ? 1 : 0;
  });
}

nextok_status nextok_token_index_new(const nextok_vocabulary* vocabulary,
                                     const nextok_tokenizer* tokenizer, nextok_token_index** out) {
  return c::guard_out(out, [&] {
    nextok::TokenIndex::Encoder encoder;
    if (tokenizer != nullptr) {
      encoder = c::handle_of(tokenizer, "tokenizer").tokenizer.continuation_encoder();
    }
    return new nextok_token_index{
        {}, nextok::TokenIndex(c::handle_of(vocabulary, "vocabulary").vocabulary, encoder)};
  });
}

void nextok_token_index_free(nextok_token_index* index) { c::free_handle(index); }

nextok_status nextok_matcher_new(const nextok_grammar* grammar, const nextok_token_index* index,
                                 nextok_matcher** out) {
  return c::guard_out(out, [&] {
    return new_matcher(std::make_shared<Matcher>(c::handle_of(grammar, "grammar").grammar,
                                                 c::handle_of(index, "index").index));
  });
}

nextok_status nextok_matcher_fork(const nextok_matcher* matcher, nextok_matcher** out) {
  return c::guard_out(out, [&] { return new_matcher(matcher_of(matcher).fork()); });
}

void nextok_matcher_free(nextok_matcher* matcher) { c::free_handle(matcher); }

nextok_status nextok_matcher_fill_mask(nextok_matcher* matcher, uint32_t* mask, size_t mask_words) {
  return c::guard([&] { matcher_of(matcher).fill_mask({&c::required(mask, "mask"), mask_words}); });
}

nextok_status nextok_matcher_advance(nextok_matcher* matcher, nextok_token token) {
  return c::guard([&] { matcher_of(matcher).advance(token); });
}

nextok_status nextok_matcher_rollback(nextok_matcher* matcher, size_t size) {
  return c::guard([&] { matcher_of(matcher).rollback(size); });
}

nextok_status nextok_matcher_is_complete(nextok_matcher* matcher, nextok_bool* out) {
  return c::guard_out(out, [&] { return matcher_of(matcher).is_complete() ? 1 : 0; });
}

nextok_status nextok_matcher_forced_bytes(nextok_matcher* matcher, nextok_string** out) {
  return c::guard_out(out, [&] { return c::new_string(matcher_of(matcher).forced_bytes()); });
}

nextok_status nextok_matcher_forced_tokens(nextok_matcher* matcher, nextok_tokens** out) {
  return c::guard_out(out, [&] {
    const std::span<const nextok::Token> tokens = matcher_of(matcher).forced_tokens();
    return c::new_tokens({tokens.begin(), tokens.end()});
  });
}
