#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nextok/decode.h"
#include "support/random.h"

namespace nextok::test {

using Tokens = std::vector<Token>;

inline RegionMarkers think_markers() {
  return {.reasoning_open = "<think>",
          .reasoning_close = "</think>",
          .tool_call_open = "<tool>",
          .tool_call_close = "</tool>"};
}

// Ids in order. "<end>" ends generation, "<unused>" is unused, and "<|...|>" is a control token.
inline Vocabulary vocabulary_of(const std::vector<std::string>& spellings,
                                const VocabularyOptions& options = {}) {
  std::vector<TokenInfo> tokens;
  for (const std::string& bytes : spellings) {
    TokenKind kind = bytes.starts_with("<|") ? TokenKind::control : TokenKind::text;
    kind = bytes == "<end>" ? TokenKind::end : kind;
    tokens.push_back({bytes, bytes == "<unused>" ? TokenKind::unused : kind});
  }
  return Vocabulary(tokens, options);
}

// "<end>" and the letters from a, as ids 0, 1, ...
inline Vocabulary letters(std::size_t size) {
  std::vector<std::string> spellings = {"<end>"};
  while (spellings.size() < size) {
    spellings.emplace_back(1, static_cast<char>('a' + spellings.size() - 1));
  }
  return vocabulary_of(spellings);
}

// A model whose best token follows a script, and whose other tokens rank by id. Like a real one, it
// writes every row to the same memory.
class ScriptedModel {
 public:
  ScriptedModel(std::size_t vocabulary, Tokens script)
      : row_(vocabulary), script_(std::move(script)) {}

  Logits logits() {
    for (std::size_t id = 0; id < row_.size(); ++id) {
      row_[id] = -static_cast<float>(id);
    }
    row_.at(static_cast<std::size_t>(script_[std::min(consumed.size(), script_.size() - 1)])) = 5;
    return row_;
  }

  Logits operator()(Token token) {
    consumed.push_back(token);
    return logits();
  }

  Tokens consumed;

 private:
  std::vector<float> row_;
  Tokens script_;
};

// Random logits that depend on every token so far, so that one wrong token changes all the rest.
inline std::vector<float> hashed_row(std::span<const Token> tokens, std::size_t vocabulary) {
  std::uint64_t hash = 0;
  for (const Token token : tokens) {
    hash = hash * 1'000'003 + static_cast<std::uint64_t>(token) + 1;
  }
  Random random(hash);
  std::vector<float> row(vocabulary);
  std::ranges::generate(row, [&] { return 2 * random.bell(); });
  return row;
}

class HashedModel {
 public:
  explicit HashedModel(std::size_t vocabulary) : row_(hashed_row({}, vocabulary)) {}

  [[nodiscard]] Logits logits() const { return row_; }

  Logits operator()(Token token) {
    consumed.push_back(token);
    std::ranges::copy(hashed_row(consumed, row_.size()), row_.begin());
    return row_;
  }

  Tokens consumed;

 private:
  std::vector<float> row_;
};

// Bans the token before, which it knows only through advance() and rollback().
class NoRepeat final : public Constraint {
 public:
  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& allowed) override {
    allowed.ban(std::span(seen_).last(seen_.empty() ? 0 : 1));
  }
  void advance(Token token) override { seen_.push_back(token); }
  void rollback(std::size_t reply_size) override { seen_.resize(reply_size); }

 private:
  Tokens seen_;
};

template <class Model>
DecodeResult decode_inline(Model&& model, const DecodeRequest& request,
                           const DecodeCallbacks& callbacks = {}) {
  InlineExecutor executor(std::ref(model));
  return decode(executor, model.logits(), request, callbacks);
}

}  // namespace nextok::test
