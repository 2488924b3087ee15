#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "grammar/matcher/parser_states.h"
#include "grammar/matcher/segmenter.h"
#include "nextok/error.h"

namespace nextok::grammar {

// Where a reply stands. Equal states allow the same bytes.
struct MatcherState {
  Segmenter::State segmenter = 0;
  std::optional<std::uint32_t> root = {};  // Nothing in free text.
  ParserStates::State parser = ParserStates::kDead;
  base::PartialChar partial = {};
  // Bytes still to skip because they are not the reply's own text, as in ReplySoFar.
  bool drops_space = false;
  std::size_t replayed = 0;

  auto operator<=>(const MatcherState&) const = default;
};

// Matches the bytes of one reply: the segmenter says which root a byte is under, and the parser
// whether that root allows it. It is all inline, since a mask steps through the whole vocabulary.
class Matcher {
 public:
  Matcher(const CompiledGrammar& grammar, std::unique_ptr<Segmenter> segmenter)
      : grammar_(&grammar), parser_(grammar), segmenter_(std::move(segmenter)) {}

  Segmenter& segmenter() { return *segmenter_; }
  ParserStates& parser() { return parser_; }

  // False if the byte may not come next. The state must then be discarded. Throws InputError,
  // with the field of the root, if the grammar is too ambiguous to follow.
  bool step(MatcherState& state, char byte) {
    if (std::exchange(state.drops_space, false) && byte == ' ') {
      return true;
    }
    if (state.replayed != 0) {
      --state.replayed;
      return true;
    }
    const Segmenter::Transition next = step_segmenter(state.segmenter, byte);
    if (next.role == Role::rejected || next.role == Role::free) {
      state = {.segmenter = next.to};
      return next.role == Role::free;
    }
    try {
      step_in_segment(state, next, byte);
    } catch (const InputError& error) {
      throw InputError(grammar_->field_of(next.root), error.what());
    }
    return state.parser != ParserStates::kDead || next.role == Role::tentative;
  }

  bool may_end(const MatcherState& state) {
    const Segmenter::Transition end = segmenter_->end(state.segmenter);
    if (end.role == Role::rejected || end.role == Role::free) {
      return end.role == Role::free;
    }
    return state.partial.missing == 0 &&
           parser_.is_accepting(state.root == end.root ? state.parser : parser_.start(end.root));
  }

 private:
  using Role = Segmenter::Role;

  Segmenter::Transition step_segmenter(Segmenter::State from, char byte) {
    if (from >= transitions_.size()) {
      transitions_.resize(from + 1);
    }
    auto& known = transitions_[from][static_cast<std::uint8_t>(byte)];
    if (!known) {
      known = segmenter_->step(from, byte);
    }
    return *known;
  }

  void step_in_segment(MatcherState& state, const Segmenter::Transition& next, char byte) {
    if (state.root != next.root) {
      state = {.root = next.root, .parser = parser_.start(next.root)};
    }
    state.segmenter = next.to;
    step_parser(state, next.is_delimiter ? '\0' : byte);
  }

  // The parser takes whole characters. Part of one is allowed if some way to finish it is.
  void step_parser(MatcherState& state, char byte) {
    const Range range = state.partial.take(byte)
                            ? Range{state.partial.lowest(), state.partial.highest()}
                            : Range{1, 0};
    if (state.partial.missing == 0 && range.first == range.last) {
      state.parser = parser_.step(state.parser, range.first);
      state.partial = {};
    } else if (!parser_.can_continue(state.parser, range)) {
      state.parser = ParserStates::kDead;
      state.partial = {};
    }
  }

  const CompiledGrammar* grammar_;
  ParserStates parser_;
  std::unique_ptr<Segmenter> segmenter_;
  // A cache of the segmenter's transitions, by state and byte.
  std::vector<std::array<std::optional<Segmenter::Transition>, 256>> transitions_;
};

}  // namespace nextok::grammar
