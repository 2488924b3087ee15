#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "grammar/automata/dfa.h"
#include "grammar/parser/lexer.h"

namespace nextok::grammar {

enum class Quoting : std::uint8_t {
  none,
  // A JSON string with one spelling for each text: only what must be is escaped.
  json,
  // A JSON string with any escapes. It is only for the automaton that accepts any text.
  loose_json,
};

// The characters that a JSON string must escape, and how one with one spelling writes each.
inline CharSet escaped_chars() { return {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}}; }
std::string escape_of(char32_t character);

// The texts of an automaton that have a length within bounds. The length is counted beside the
// state, so a large bound costs nothing. Threads may share it.
class TextLexer final : public Lexer {
 public:
  TextLexer(DfaPtr dfa, Count length, Quoting quoting, Budget& budget);

  [[nodiscard]] bool is_empty() const { return !can_finish(Dfa::kStart, 0); }
  // How many texts there are, or `enough` if that is less.
  [[nodiscard]] std::size_t count_texts(std::size_t enough, Budget& budget) const;

  [[nodiscard]] Count length() const { return {min_, max_ == SIZE_MAX ? Count().max : max_}; }
  [[nodiscard]] Quoting quoting() const { return quoting_; }

  [[nodiscard]] LexState start() const override;
  [[nodiscard]] bool step(LexState& state, char byte) const override;
  [[nodiscard]] bool is_accepting(const LexState& state) const override;
  [[nodiscard]] ByteSet next_bytes(const LexState& state) const override;
  [[nodiscard]] LexKey key(const LexState& state, std::size_t horizon) const override;
  [[nodiscard]] const Alphabet& alphabet() const override { return dfa_->alphabet(); }
  [[nodiscard]] bool step_char(LexState& state, char32_t character) const override;

  // Whether any of these characters may come next, and whether the text may end here.
  [[nodiscard]] bool can_continue(const LexState& state, Range characters) const;
  [[nodiscard]] bool may_end(const LexState& state) const;
  [[nodiscard]] bool takes_any_text(const LexState& state) const {
    return quoting_ != Quoting::none && state.phase == LexState::Phase::inside &&
           state.partial.missing == 0 && max_ == SIZE_MAX && dfa_->accepts_all_from(state.state);
  }

 private:
  [[nodiscard]] bool can_finish(Dfa::State state, std::size_t length) const;
  [[nodiscard]] bool step_escape(LexState& state, char byte) const;
  [[nodiscard]] bool step_loose_escape(LexState& state, char byte) const;

  DfaPtr dfa_;
  std::size_t min_;
  std::size_t max_;
  Quoting quoting_;
  std::uint32_t longest_distance_ = 0;
  // For each length below min_ and each state, whether a text can still be finished. A pattern may
  // have gaps in its lengths, so the distance alone does not tell. Empty if any text is accepted.
  std::vector<bool> finishes_;
  std::vector<ByteSet> next_bytes_;  // By state, for a small automaton with no quotes.
};

}  // namespace nextok::grammar
