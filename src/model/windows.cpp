// Tokenizer::split(), which shows llama.cpp a long text one window at a time. Its pre-tokenizers
// run on std::regex, which recurses once for each character of a match, and its search for markers
// is quadratic. Windows bound the stack, the memory and the time of each call.

#include <fmt/format.h>
#include <llama.h>

#include <algorithm>
#include <exception>

#include "base/utf8.h"
#include "model/large_stack.h"
#include "model/tokenizer.h"

namespace nextok::model {
namespace {

using Tokens = std::vector<Token>;

constexpr std::size_t kWindowBytes = 8192;
// A window's last tokens may depend on what follows, so the next window encodes this much again.
constexpr std::size_t kOverlapBytes = 1024;
constexpr int kMaxRestarts = 32;

// With libstdc++, the deepest pre-tokenizer takes under 1 KiB a character.
constexpr std::size_t kStackBytes = 4096 * kWindowBytes;
constexpr std::size_t kMaxBytesOnOwnStack = 32;

Tokens tokens_of(const llama_vocab* vocab, std::string_view text, bool parse_special) {
  Tokens tokens(text.size() + 1);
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

// A window ends after a word if one ends in its second half, so that only a very long word is cut.
std::size_t window_end(std::string_view text) {
  for (std::size_t at = kWindowBytes; at > kWindowBytes / 2; --at) {
    if (static_cast<unsigned char>(text[at - 1]) > ' ' && (text[at] == ' ' || text[at] == '\n')) {
      return at;
    }
  }
  return base::char_start(text, kWindowBytes);
}

class Windows {
 public:
  Windows(const Tokenizer& tokenizer, const EncodeOptions& options)
      : tokenizer_(&tokenizer),
        vocab_(llama_model_get_vocab(tokenizer.llama().get())),
        options_(options) {}

  [[nodiscard]] Tokens encode(std::string_view text) const {
    Tokens tokens;
    for (bool starts_text = options_.starts_text;; starts_text = false) {
      options_.limits.check(tokens.size());
      const std::string_view window =
          text.size() <= kWindowBytes ? text : text.substr(0, window_end(text));
      Tokens more = encode_piece(window, starts_text);
      const bool is_last = window.size() == text.size();
      const bool is_final = is_last || tokenizer_->can_cut(text, window.size());
      text.remove_prefix(is_final ? window.size() : drop_overlap(window, more));
      tokens.insert(tokens.end(), more.begin(), more.end());
      if (is_last) {
        return tokens;
      }
    }
  }

 private:
  // SentencePiece puts a space before a text. A later piece must not get one, so it is encoded
  // after a line break, whose tokens are then dropped.
  [[nodiscard]] Tokens encode_piece(std::string_view piece, bool starts_text) const {
    if (!starts_text && tokenizer_->drops_leading_space()) {
      const Tokens lead = tokens_of(vocab_, "\n", false);
      const Tokens all = tokens_of(vocab_, std::string("\n").append(piece), options_.parse_special);
      if (const auto [end, rest] = std::ranges::mismatch(lead, all); end == lead.end()) {
        return {rest, all.end()};
      }
    }
    return tokens_of(vocab_, piece, options_.parse_special);
  }

  // Finds a place from which the window's end encodes alone as it does in the window, removes those
  // tokens, and returns that place. If there is none, the text is cut at the window's end.
  [[nodiscard]] std::size_t drop_overlap(std::string_view window, Tokens& tokens) const {
    std::size_t overlap = 0;
    for (auto token = tokens.rbegin(); token != tokens.rend() && overlap < kOverlapBytes; ++token) {
      overlap += tokenizer_->bytes(*token).size();
    }
    std::size_t at = window.size() - std::clamp(overlap, kOverlapBytes, 2 * kOverlapBytes);
    for (int restart = 0; restart < kMaxRestarts; ++restart, --at) {
      at = base::char_start(window, at);
      const Tokens tail = encode_piece(window.substr(at), false);
      if (tail.size() <= tokens.size() && std::equal(tail.rbegin(), tail.rend(), tokens.rbegin())) {
        tokens.resize(tokens.size() - tail.size());
        return at;
      }
    }
    return window.size();
  }

  const Tokenizer* tokenizer_;
  const llama_vocab* vocab_;
  EncodeOptions options_;
};

}  // namespace

std::vector<Token> Tokenizer::split(std::string_view text, const EncodeOptions& options) const {
  const Windows windows(*this, options);
  if (text.size() <= kMaxBytesOnOwnStack) {
    return windows.encode(text);
  }
  Tokens tokens;
  run_with_stack(kStackBytes, [&] { tokens = windows.encode(text); });
  return tokens;
}

}  // namespace nextok::model
