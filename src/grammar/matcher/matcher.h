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

// The state part of the way through one token, and what the token's bytes have done so far.
struct TokenMatch {
  static constexpr std::uint64_t kMaxCheapPaths = 16;
  static constexpr std::uint64_t kTooCostly = kMaxCheapPaths + 1;

  MatcherState state;
  std::uint32_t segment_bytes = 0;  // So many of the last bytes are in the current segment.
  std::uint64_t paths = 1;          // A bound on the paths that llama.cpp would try.
  bool starts_segment = false;
  bool is_tentative = false;

  [[nodiscard]] bool is_cheap_for_llama() const { return paths <= kMaxCheapPaths; }
};

// Matches the bytes of one reply: the segmenter says which root a byte is under, and the parser
// whether that root allows it. It is all inline, since a mask steps through the whole vocabulary.
class Matcher {
 public:
  Matcher(const CompiledGrammar& grammar, std::unique_ptr<Segmenter> segmenter)
      : grammar_(&grammar), parser_(grammar), segmenter_(std::move(segmenter)) {}

  Segmenter& segmenter() { return *segmenter_; }
  ParserStates& parser() { return parser_; }

  // False if the byte may not come next. The match must then be discarded. Throws InputError,
  // with the field of the root, if the grammar is too ambiguous to follow.
  bool step(TokenMatch& match, char byte) {
    MatcherState& state = match.state;
    if (std::exchange(state.drops_space, false) && byte == ' ') {
      return true;
    }
    if (state.replayed != 0) {
      --state.replayed;
      return true;
    }
    const Segmenter::Transition next = step_segmenter(state.segmenter, byte);
    if (next.role == Role::rejected || next.role == Role::free) {
      match = {.state = {.segmenter = next.to}};
      return next.role == Role::free;
    }
    try {
      step_in_segment(match, next, byte);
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
           parser_.is_accepting(state.root == end.root ? state.parser : parser_.start(end.root).to);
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

  void step_in_segment(TokenMatch& match, const Segmenter::Transition& next, char byte) {
    if (match.state.root != next.root) {
      match = {.state = {.root = next.root}, .starts_segment = true};
      apply(match, parser_.start(next.root));
    }
    match.state.segmenter = next.to;
    ++match.segment_bytes;
    match.is_tentative = match.is_tentative || next.role == Role::tentative;
    // llama.cpp would see the byte itself and not NUL, so it is asked no more in this segment.
    match.paths = next.is_delimiter ? TokenMatch::kTooCostly : match.paths;
    step_parser(match, next.is_delimiter ? '\0' : byte);
  }

  // The parser takes whole characters. Part of one is allowed if some way to finish it is.
  void step_parser(TokenMatch& match, char byte) {
    MatcherState& state = match.state;
    const Range range = state.partial.take(byte)
                            ? Range{state.partial.lowest(), state.partial.highest()}
                            : Range{1, 0};
    if (state.partial.missing == 0 && range.first == range.last) {
      apply(match, parser_.step(state.parser, range.first));
      state.partial = {};
    } else if (!parser_.can_continue(state.parser, range)) {
      state.parser = ParserStates::kDead;
      state.partial = {};
    }
  }

  void apply(TokenMatch& match, ParserStates::Transition next) {
    match.state.parser = next.to;
    const bool is_cheap = match.is_cheap_for_llama() && next.to != ParserStates::kDead &&
                          next.work <= kMaxCheapWork && parser_.is_cheap_for_llama(next.to);
    match.paths = is_cheap ? match.paths * next.merges : TokenMatch::kTooCostly;
  }

  const CompiledGrammar* grammar_;
  ParserStates parser_;
  std::unique_ptr<Segmenter> segmenter_;
  // A cache of the segmenter's transitions, by state and byte.
  std::vector<std::array<std::optional<Segmenter::Transition>, 256>> transitions_;
};

}  // namespace nextok::grammar
