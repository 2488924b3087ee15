#include "model/tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <limits>

#include "decode/utf8.h"
#include "model/import/keys.h"
#include "model/llama_model.h"
#include "model/marker_cuts.h"
#include "model/nfc.h"
#include "nextok/error.h"

namespace nextok::model {
namespace {

TokenKind kind_of(llama_token_attr attributes) {
  const auto has = [&](llama_token_attr flag) { return (attributes & flag) != 0; };
  if (has(LLAMA_TOKEN_ATTR_CONTROL)) {
    return TokenKind::control;
  }
  if (has(LLAMA_TOKEN_ATTR_USER_DEFINED)) {
    return TokenKind::user_defined;
  }
  if (has(LLAMA_TOKEN_ATTR_UNKNOWN)) {
    return TokenKind::unknown;
  }
  if (has(LLAMA_TOKEN_ATTR_UNUSED)) {
    return TokenKind::unused;
  }
  return has(LLAMA_TOKEN_ATTR_BYTE) ? TokenKind::byte : TokenKind::normal;
}

std::string piece_of(const llama_vocab* vocab, Token token) {
  const int size = -llama_token_to_piece(vocab, token, nullptr, 0, 0, true);
  std::string piece(static_cast<std::size_t>(size), '\0');
  llama_token_to_piece(vocab, token, piece.data(), size, 0, true);
  return piece;
}

// What llama.cpp looks for in a text before it tokenizes the rest.
std::vector<std::string_view> markers_of(const llama_vocab* vocab, bool parse_special) {
  std::vector<std::string_view> markers;
  for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
    const llama_token_attr attributes = llama_vocab_get_attr(vocab, token);
    const bool is_special = (attributes & LLAMA_TOKEN_ATTR_CONTROL) != 0 ||
                            (attributes & LLAMA_TOKEN_ATTR_UNKNOWN) != 0;
    if (is_special ? parse_special : (attributes & LLAMA_TOKEN_ATTR_USER_DEFINED) != 0) {
      markers.emplace_back(llama_vocab_get_text(vocab, token));
    }
  }
  return markers;
}

// Only ASCII counts as the end of a word, since other characters may be white space.
bool is_between_words(char before, char after) {
  return before > ' ' && before <= '~' && after == ' ';
}

// These split a text by patterns that never look back, or join a space to a word before it, and
// then encode each piece alone. An added token could still reach across.
bool cuts_between_words(const GgufFile& file, const llama_vocab* vocab) {
  constexpr auto kKnown =
      std::to_array<std::string_view>({"gpt-2", "smollm", "llama-bpe", "smaug-bpe", "qwen2"});
  const auto joins_words = [](std::string_view marker) {
    return std::ranges::adjacent_find(marker, is_between_words) != marker.end();
  };
  for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
    if ((llama_vocab_get_attr(vocab, token) & LLAMA_TOKEN_ATTR_RSTRIP) != 0) {
      return false;
    }
  }
  return llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_BPE &&
         std::ranges::count(kKnown, file.string("tokenizer.ggml.pre").value_or("")) != 0 &&
         std::ranges::none_of(markers_of(vocab, true), joins_words);
}

std::vector<Token> tokens_of(const llama_vocab* vocab, std::string_view text, bool parse_special) {
  std::vector<Token> tokens(text.size() + 1);
  const auto tokenize = [&] {
    return llama_tokenize(vocab, text.empty() ? "" : text.data(),
                          static_cast<std::int32_t>(text.size()), tokens.data(),
                          static_cast<std::int32_t>(tokens.size()), false, parse_special);
  };
  try {
    std::int32_t count = tokenize();
    if (count < 0) {
      tokens.resize(static_cast<std::size_t>(-count));
      count = tokenize();
    }
    tokens.resize(static_cast<std::size_t>(count));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(fmt::format("the model's tokenizer cannot encode the text: {}", error.what()));
  }
  return tokens;
}

}  // namespace

Tokenizer::Tokenizer(const GgufFile& file, std::span<const Token> end_tokens) {
  llama_model_params params = llama_model_default_params();
  params.vocab_only = true;
  model_ = load_llama_model(file, params);
  const llama_vocab* vocab = llama_model_get_vocab(model_.get());
  if (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_NONE || llama_vocab_n_tokens(vocab) == 0) {
    throw InputError(fmt::format("model file {} has no tokenizer", file.path().string()));
  }

  entries_.reserve(static_cast<std::size_t>(llama_vocab_n_tokens(vocab)));
  for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
    entries_.push_back({piece_of(vocab, token), kind_of(llama_vocab_get_attr(vocab, token)),
                        llama_vocab_is_eog(vocab, token)});
    longest_token_ = std::max(longest_token_, entries_.back().bytes.size());
  }
  for (const Token token : end_tokens) {
    // One past the vocabulary is never picked, so it has nothing to end.
    if (token >= 0 && static_cast<std::size_t>(token) < size()) {
      entries_[static_cast<std::size_t>(token)].ends_generation = true;
    }
  }
  const auto if_named = [](Token token) {
    return token == LLAMA_TOKEN_NULL ? std::nullopt : std::optional(token);
  };
  named_ = {.bos = if_named(llama_vocab_bos(vocab)),
            .eos = if_named(llama_vocab_eos(vocab)),
            .pad = if_named(llama_vocab_pad(vocab))};
  if (llama_vocab_get_add_bos(vocab)) {
    bos_ = named_.bos;
  }
  const std::array markers = {llama_vocab_fim_pre(vocab), llama_vocab_fim_suf(vocab),
                              llama_vocab_fim_mid(vocab)};
  if (std::ranges::count(markers, LLAMA_TOKEN_NULL) == 0) {
    infill_ = {.prefix = markers[0], .suffix = markers[1], .middle = markers[2]};
    for (const Token marker : markers) {
      entries_.at(static_cast<std::size_t>(marker)).kind = TokenKind::control;
    }
  }
  if (const std::optional<std::string> normalizer = file.string(kNormalizerKey)) {
    if (*normalizer != "nfc") {
      throw InputError(fmt::format("model file {} asks for the unknown normalizer {:?}",
                                   file.path().string(), *normalizer));
    }
    wants_nfc_ = true;
  }
  // llama.cpp has no getter for this, and its default differs from one tokenizer to the next.
  const std::vector<Token> probe = encode("a");
  drops_leading_space_ = !probe.empty() && bytes(probe.front()).starts_with(' ');
  cuts_between_words_ = cuts_between_words(file, vocab);
}

bool Tokenizer::can_cut(std::string_view text, std::size_t at) const {
  return cuts_between_words_ && at != 0 && at < text.size() &&
         is_between_words(text[at - 1], text[at]);
}

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  std::vector<Token> tokens = split(text, options.parse_special);
  if (wants_nfc_ && to_nfc(text) != text) {
    tokens = compose(tokens);
  }
  if (options.add_bos && bos_ && (tokens.empty() || tokens.front() != *bos_)) {
    tokens.insert(tokens.begin(), *bos_);
  }
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) {
    text += bytes(token);
  }
  const bool has_prefix = drops_leading_space_ && text.starts_with(' ');
  return decoding::to_utf8(std::string_view(text).substr(has_prefix ? 1 : 0));
}

std::string Tokenizer::normalize(std::string_view text) const {
  return wants_nfc_ ? to_nfc(text) : std::string(text);
}

// Only the text between added tokens is normalized: a combining mark after a marker would
// otherwise change the marker's last character.
std::vector<Token> Tokenizer::compose(std::span<const Token> tokens) const {
  std::vector<Token> composed;
  std::string text;
  const auto flush = [&] {
    const std::vector<Token> run = split(to_nfc(text), false);
    composed.insert(composed.end(), run.begin(), run.end());
    text.clear();
  };
  for (const Token token : tokens) {
    if (kind(token) == TokenKind::normal) {
      text += bytes(token);
    } else {
      flush();
      composed.push_back(token);
    }
  }
  flush();
  return composed;
}

std::vector<Token> Tokenizer::split(std::string_view text, bool parse_special) const {
  if (text.size() > std::numeric_limits<std::int32_t>::max() / 4) {
    throw InputError(fmt::format("a text of {} bytes is too long to tokenize", text.size()));
  }
  // llama.cpp takes time that is quadratic in the markers of a text, so a long one goes in pieces.
  constexpr std::size_t kLongText = std::size_t{16} << 10U;
  const llama_vocab* vocab = llama_model_get_vocab(model_.get());
  if (text.size() < kLongText) {
    return tokens_of(vocab, text, parse_special);
  }
  std::vector<Token> tokens;
  for (const std::string_view piece : cut_at_markers(text, markers_of(vocab, parse_special))) {
    const std::vector<Token> more = tokens_of(vocab, piece, parse_special);
    if (!tokens.empty()) {
      tokens.pop_back();  // The marker that both pieces have.
    }
    tokens.insert(tokens.end(), more.begin(), more.end());
  }
  return tokens;
}

const Tokenizer::Entry& Tokenizer::entry(Token token) const {
  if (token < 0 || static_cast<std::size_t>(token) >= size()) {
    throw InputError(fmt::format("token {} is outside the vocabulary of {}", token, size()));
  }
  return entries_[static_cast<std::size_t>(token)];
}

}  // namespace nextok::model
