#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "grammar/automata/dfa.h"
#include "grammar/gbnf/parser_states.h"
#include "grammar/parser/lexer.h"

namespace nextok::grammar {

// A whole GBNF grammar as one terminal, whose automaton grows as replies explore it. Replies may
// share it: each holds `mutex` while it calls.
class GbnfLexer final : public Lexer {
 public:
  // Throws InputError if the grammar is too ambiguous to start.
  explicit GbnfLexer(std::shared_ptr<const FlatRules> rules)
      : rules_(std::move(rules)), states_(*rules_), start_(states_.start()) {}

  [[nodiscard]] std::mutex& mutex() const { return mutex_; }
  [[nodiscard]] ParserStates& states() const { return states_; }

  [[nodiscard]] LexState start() const override { return {.state = start_}; }
  [[nodiscard]] bool step(LexState& state, char byte) const override {
    return step_utf8(*this, state, byte);
  }
  [[nodiscard]] bool is_accepting(const LexState& state) const override {
    return state.partial.missing == 0 && states_.is_accepting(state.state);
  }
  [[nodiscard]] ByteSet next_bytes(const LexState& /*state*/) const override {
    return ByteSet::all();
  }
  [[nodiscard]] LexKey key(const LexState& state, std::size_t /*horizon*/) const override {
    return {.automaton = id_, .state = state, .room = SIZE_MAX};
  }
  [[nodiscard]] const Alphabet& alphabet() const override { return rules_->alphabet(); }
  [[nodiscard]] bool step_char(LexState& state, char32_t character) const override {
    state.state = states_.step(state.state, character);
    return state.state != ParserStates::kDead;
  }
  [[nodiscard]] bool can_continue(const LexState& state, Range characters) const {
    return states_.can_continue(state.state, characters);
  }

 private:
  std::shared_ptr<const FlatRules> rules_;
  mutable std::mutex mutex_;
  mutable ParserStates states_;
  ParserStates::State start_;
  std::uint64_t id_ = new_automaton_id();
};

// Hands each reply the lexer that earlier ones have explored, until that has grown too large.
class SharedGbnf {
 public:
  static constexpr std::size_t kMaxSharedBytes = std::size_t{2} << 20U;

  explicit SharedGbnf(std::shared_ptr<const FlatRules> rules)
      : rules_(std::move(rules)), lexer_(std::make_shared<const GbnfLexer>(rules_)) {}

  [[nodiscard]] const FlatRules& rules() const { return *rules_; }

  [[nodiscard]] std::shared_ptr<const GbnfLexer> lexer() const {
    const std::scoped_lock lock(mutex_);
    if (bytes_of(*lexer_) > kMaxSharedBytes) {
      lexer_ = std::make_shared<const GbnfLexer>(rules_);
    }
    return lexer_;
  }

 private:
  static std::size_t bytes_of(const GbnfLexer& lexer) {
    const std::scoped_lock lock(lexer.mutex());
    return lexer.states().bytes();
  }

  std::shared_ptr<const FlatRules> rules_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const GbnfLexer> lexer_;
};

}  // namespace nextok::grammar
