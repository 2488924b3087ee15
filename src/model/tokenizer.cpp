#include "model/tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/check_settings.h"
#include "base/utf8.h"
#include "model/import/keys.h"
#include "model/llama_model.h"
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

// Only ASCII counts as the end of a word, since other characters may be white space.
bool is_between_words(char before, char after) {
  return before > ' ' && before <= '~' && after == ' ';
}

// These pre-tokenizers never look back and never join a space to the word before it, so a text can
// be cut after a word. An added token could still span the cut.
bool cuts_between_words(const GgufFile& file, const llama_vocab* vocab) {
  constexpr auto kKnown =
      std::to_array<std::string_view>({"gpt-2", "smollm", "llama-bpe", "smaug-bpe", "qwen2"});
  for (Token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
    const llama_token_attr attributes = llama_vocab_get_attr(vocab, token);
    const std::string_view text = llama_vocab_get_text(vocab, token);
    if ((attributes & LLAMA_TOKEN_ATTR_RSTRIP) != 0 ||
        (kind_of(attributes) != TokenKind::normal &&
         std::ranges::adjacent_find(text, is_between_words) != text.end())) {
      return false;
    }
  }
  return llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_BPE &&
         std::ranges::count(kKnown, file.string("tokenizer.ggml.pre").value_or("")) != 0;
}

}  // namespace

void PromptLimits::check(std::size_t tokens) const {
  if (cancel != nullptr && *cancel) {
    throw Cancelled();
  }
  if (context != 0 && tokens > context) {
    throw ContextExceeded(
        fmt::format("the prompt has at least {} tokens, and the context is {}", tokens, context));
  }
}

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
  assign_roles(file, end_tokens);
  const auto if_named = [](Token token) {
    return token == LLAMA_TOKEN_NULL ? std::nullopt : std::optional(token);
  };
  // llama.cpp has no getter for the unknown token.
  const auto stated = [&](const char* key) {
    return if_named(static_cast<Token>(file.integer(key).value_or(LLAMA_TOKEN_NULL)));
  };
  named_ = {.bos = if_named(llama_vocab_bos(vocab)),
            .eos = if_named(llama_vocab_eos(vocab)),
            .pad = if_named(llama_vocab_pad(vocab)),
            .unk = stated("tokenizer.ggml.unknown_token_id"),
            .sep = if_named(llama_vocab_sep(vocab)),
            .mask = if_named(llama_vocab_mask(vocab))};
  if (llama_vocab_get_add_bos(vocab) || file.boolean(kAddBosKey).value_or(false)) {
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
  constexpr std::size_t kMaxTextBytes = std::numeric_limits<std::int32_t>::max() / 4;
  if (text.size() > kMaxTextBytes) {
    throw InputError(fmt::format("a text of {} bytes is too long to tokenize", text.size()));
  }
  const PromptLimits limits = options.limits;
  limits.check(text.size() / longest_token_);
  const bool needs_nfc = wants_nfc_ && to_nfc(text) != text;
  if (needs_nfc) {
    // The text may have far more tokens before NFC than after, so only the normalized text is
    // checked against the context.
    if (limits.context != 0 && text.size() > limits.context) {
      static_cast<void>(split(to_nfc(text), options));
    }
    options.limits.context = 0;
  }
  std::vector<Token> tokens = split(text, options);
  if (needs_nfc || (options.parse_special &&
                    std::ranges::find_first_of(tokens, false_markers_) != tokens.end())) {
    tokens = encode_between_markers(tokens, limits);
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
  return base::to_utf8(std::string_view(text).substr(has_prefix ? 1 : 0));
}

std::string Tokenizer::normalize(std::string_view text) const {
  return wants_nfc_ ? to_nfc(text) : std::string(text);
}

// Encodes the text between added tokens again, normalized and with no control tokens parsed. In the
// whole text, a combining mark after a marker would change the marker's last character.
std::vector<Token> Tokenizer::encode_between_markers(std::span<const Token> tokens,
                                                     const PromptLimits& limits) const {
  std::vector<Token> composed;
  std::string text;
  const auto flush = [&] {
    const std::vector<Token> run = split(normalize(text), {.limits = limits});
    composed.insert(composed.end(), run.begin(), run.end());
    text.clear();
  };
  for (const Token token : tokens) {
    if (kind(token) == TokenKind::normal || kind(token) == TokenKind::byte) {
      text += bytes(token);
    } else {
      flush();
      composed.push_back(token);
    }
  }
  flush();
  return composed;
}

const Tokenizer::Entry& Tokenizer::entry(Token token) const {
  base::check_token(token, size());
  return entries_[static_cast<std::size_t>(token)];
}

}  // namespace nextok::model
