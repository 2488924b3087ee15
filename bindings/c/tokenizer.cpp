#include "tokenizer.h"

#include <utility>

#include "nextok/engine/model.h"
#include "request.h"
#include "views.h"

namespace c = nextok::c;

namespace {

class StringView : public nextok_string, c::Immovable {
 public:
  explicit StringView(std::string given) : nextok_string{}, owned_(std::move(given)) {
    text = owned_.c_str();
    text_size = owned_.size();
  }

 private:
  std::string owned_;
};

}  // namespace

nextok_string* c::new_string(std::string text) { return new StringView(std::move(text)); }

void nextok_string_free(nextok_string* string) { delete static_cast<StringView*>(string); }

nextok_status nextok_tokenizer_new(const char* path, nextok_tokenizer** out) {
  return c::guard_out(out, [&] {
    return new nextok_tokenizer{{}, nextok::load_tokenizer(c::string_of(path, "path"))};
  });
}

void nextok_tokenizer_free(nextok_tokenizer* tokenizer) { c::free_handle(tokenizer); }

nextok_status nextok_tokenizer_encode(const nextok_tokenizer* tokenizer, const char* text,
                                      size_t text_size, const nextok_encode_options* options,
                                      nextok_tokens** out) {
  return c::guard_out(out, [&] {
    const nextok_encode_options given = c::options_of(options, "options");
    const std::span<const char> bytes = c::span_of(text, text_size, "text");
    const c::CancelFlag cancel = c::flag_of(given.cancel);
    return c::new_tokens(c::handle_of(tokenizer, "tokenizer")
                             .tokenizer.encode({bytes.data(), bytes.size()},
                                               {.add_special = given.add_special != 0,
                                                .parse_special = given.parse_special != 0,
                                                .cancel = cancel.get()}));
  });
}

nextok_status nextok_tokenizer_decode(const nextok_tokenizer* tokenizer, const nextok_token* tokens,
                                      size_t count, nextok_string** out) {
  return c::guard_out(out, [&] {
    return c::new_string(
        c::handle_of(tokenizer, "tokenizer").tokenizer.decode(c::span_of(tokens, count, "tokens")));
  });
}

nextok_status nextok_tokenizer_vocabulary(const nextok_tokenizer* tokenizer,
                                          const nextok_vocabulary_options* options,
                                          nextok_vocabulary** out) {
  return c::guard_out(out, [&] {
    const nextok_vocabulary_options given = c::options_of(options, "options");
    if (given.adds_space_prefix != 0) {
      c::refuse("adds_space_prefix", "is for the tokenizer to decide, and must be 0");
    }
    return new nextok_vocabulary{
        {}, c::handle_of(tokenizer, "tokenizer").tokenizer.vocabulary(c::markers_of(given))};
  });
}
