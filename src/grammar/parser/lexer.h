#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/utf8.h"
#include "grammar/automata/alphabet.h"

namespace nextok::grammar {

class ByteSet {
 public:
  ByteSet() = default;
  explicit ByteSet(std::string_view bytes) {
    for (const char byte : bytes) {
      insert(byte);
    }
  }
  static ByteSet all() { return ~ByteSet(); }

  void insert(char byte) { words_[index_of(byte) / 64] |= std::uint64_t{1} << index_of(byte) % 64; }
  [[nodiscard]] bool contains(char byte) const {
    return (words_[index_of(byte) / 64] >> index_of(byte) % 64 & 1U) != 0;
  }

  ByteSet operator~() const {
    ByteSet others;
    others.words_ = {~words_[0], ~words_[1], ~words_[2], ~words_[3]};
    return others;
  }
  ByteSet& operator|=(const ByteSet& other) {
    for (std::size_t word = 0; word < words_.size(); ++word) {
      words_[word] |= other.words_[word];
    }
    return *this;
  }
  auto operator<=>(const ByteSet&) const = default;

 private:
  static unsigned index_of(char byte) { return static_cast<std::uint8_t>(byte); }

  std::array<std::uint64_t, 4> words_ = {};
};

struct LexState {
  enum class Phase : std::uint8_t { inside, before_quote, escape, after_quote };

  std::uint32_t state = 0;
  std::uint32_t length = 0;  // In characters, as far as the bounds need it.
  // The character that is being read. In an escape, it holds how far that has come.
  base::PartialChar partial = {};
  Phase phase = Phase::inside;

  auto operator<=>(const LexState&) const = default;
};

// States that have the same key allow the same tokens, in any grammar.
struct LexKey {
  std::uint64_t automaton = 0;
  LexState state = {};
  std::size_t needed = 0;  // Characters that must still come.
  std::size_t room = 0;    // Characters that may still come.
  std::uint8_t quoting = 0;

  auto operator<=>(const LexKey&) const = default;
};

// Reads the bytes of one terminal, such as a string. Every state that it reaches can be finished.
class Lexer {
 public:
  Lexer() = default;
  Lexer(const Lexer&) = delete;
  Lexer& operator=(const Lexer&) = delete;
  virtual ~Lexer() = default;

  [[nodiscard]] virtual LexState start() const = 0;
  // False if the byte may not come next. The state must then be discarded.
  [[nodiscard]] virtual bool step(LexState& state, char byte) const = 0;
  [[nodiscard]] virtual bool is_accepting(const LexState& state) const = 0;
  // Has every byte that may come next, and perhaps more.
  [[nodiscard]] virtual ByteSet next_bytes(const LexState& state) const = 0;

  // These three let a mask be cached, and admit groups of tokens at once. No token has more bytes
  // than `horizon`. step_char() is for a state between two characters.
  [[nodiscard]] virtual LexKey key(const LexState& state, std::size_t horizon) const = 0;
  [[nodiscard]] virtual const Alphabet& alphabet() const = 0;
  [[nodiscard]] virtual bool step_char(LexState& state, char32_t character) const = 0;

 protected:
  // Reads UTF-8. Part of a character is allowed if `can_continue` finds some way to finish it.
  template <class Self>
  static bool step_utf8(const Self& self, LexState& state, char byte) {
    if (state.partial.missing == 0 && static_cast<std::uint8_t>(byte) < 0x80) {
      return self.step_char(state, static_cast<char32_t>(byte));
    }
    if (!state.partial.take(byte)) {
      return false;
    }
    if (state.partial.missing != 0) {
      return self.can_continue(state, {state.partial.lowest(), state.partial.highest()});
    }
    const char32_t character = state.partial.value;
    state.partial = {};
    return self.step_char(state, character);
  }
};

}  // namespace nextok::grammar
