#include <utility>

#include "views.h"

namespace c = nextok::c;

struct nextok_stream : c::Handle<c::Kind::stream> {
  nextok_stream(const nextok::Vocabulary& vocab, const nextok::TextOptions& options)
      : vocabulary(vocab), stream(vocab, options) {}

  const nextok_text* assign(std::span<const nextok::TextPiece> made) {
    joined.clear();
    pieces.clear();
    texts.resize(std::max(texts.size(), made.size()));
    for (const nextok::TextPiece& piece : made) {
      joined += piece.text;
      pieces.push_back(
          c::piece_of(texts[pieces.size()] = piece.text, piece.region, piece.is_marker));
    }
    return &(view = {.struct_size = sizeof(nextok_text),
                     .text = joined.c_str(),
                     .text_size = joined.size(),
                     .pieces = pieces.data(),
                     .piece_count = pieces.size(),
                     .stopped = stream.stopped() ? 1 : 0});
  }

  nextok::Vocabulary vocabulary;
  nextok::TextStream stream;
  std::string joined;
  std::vector<std::string> texts;  // Copies, so that a NUL follows each piece.
  std::vector<nextok_piece> pieces;
  nextok_text view = {};
};

namespace {

void check_token(const nextok::Vocabulary& vocabulary, nextok_token token) {
  if (token < 0 || std::cmp_greater_equal(token, vocabulary.size())) {
    c::refuse("token", std::to_string(token) + " is outside the vocabulary of " +
                           std::to_string(vocabulary.size()));
  }
}

}  // namespace

nextok_status nextok_vocabulary_new(const nextok_token_info* tokens, size_t count,
                                    const nextok_vocabulary_options* options,
                                    nextok_vocabulary** out) {
  return c::guard_out(out, [&] {
    const nextok_vocabulary_options given = c::options_of(options, "options");
    std::vector<nextok::TokenInfo> infos;
    for (const nextok_token_info& token : c::span_of(tokens, count, "tokens")) {
      const auto bytes = c::span_of(token.bytes, token.byte_count, "a token's bytes");
      infos.push_back({.bytes = {bytes.begin(), bytes.end()},
                       .kind = c::enum_of(token.kind, nextok::TokenKind::end, "a token's kind")});
    }
    return new nextok_vocabulary{
        {}, nextok::Vocabulary(infos, {c::markers_of(given), given.adds_space_prefix != 0})};
  });
}

void nextok_vocabulary_free(nextok_vocabulary* vocabulary) { c::free_handle(vocabulary); }

nextok_status nextok_vocabulary_size(const nextok_vocabulary* vocabulary, size_t* out) {
  return c::guard_out(out,
                      [&] { return c::handle_of(vocabulary, "vocabulary").vocabulary.size(); });
}

nextok_status nextok_vocabulary_token(const nextok_vocabulary* vocabulary, nextok_token token,
                                      nextok_token_info* out) {
  return c::guard_out(out, [&] {
    const nextok::Vocabulary& vocab = c::handle_of(vocabulary, "vocabulary").vocabulary;
    check_token(vocab, token);
    return nextok_token_info{vocab.bytes(token).data(), vocab.bytes(token).size(),
                             static_cast<nextok_token_kind>(vocab.kind(token))};
  });
}

nextok_status nextok_stream_new(const nextok_vocabulary* vocabulary,
                                const nextok_stream_options* options, nextok_stream** out) {
  return c::guard_out(out, [&] {
    const nextok_stream_options given = c::options_of(options, "options");
    const std::vector<std::string> stop = c::strings_of(given.stop, given.stop_count, "stop");
    return new nextok_stream(
        c::handle_of(vocabulary, "vocabulary").vocabulary,
        {.stop = stop,
         .region = c::enum_of(given.region, nextok::Region::tool_call, "region"),
         .starts_text = given.starts_text != 0});
  });
}

void nextok_stream_free(nextok_stream* stream) { c::free_handle(stream); }

nextok_status nextok_stream_push(nextok_stream* stream, nextok_token token,
                                 const nextok_text** out) {
  return c::guard_out(out, [&] {
    nextok_stream& self = c::handle_of(stream, "stream");
    check_token(self.vocabulary, token);
    return self.assign(self.stream.push(token));
  });
}

nextok_status nextok_stream_flush(nextok_stream* stream, const nextok_text** out) {
  return c::guard_out(out, [&] {
    nextok_stream& self = c::handle_of(stream, "stream");
    return self.assign(self.stream.flush());
  });
}
