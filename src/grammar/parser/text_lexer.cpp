#include "grammar/parser/text_lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "grammar/automata/regex.h"

namespace nextok::grammar {
namespace {

using Phase = LexState::Phase;

constexpr std::size_t kMaxStatesWithByteSets = 256;

// What follows the backslash, and the character that it stands for.
const std::vector<std::pair<std::string, char32_t>>& escapes() {
  static const auto table = [] {
    std::vector<std::pair<std::string, char32_t>> all = {{"\"", '"'}, {"\\", '\\'}};
    for (char32_t control = 0; control < 0x20; ++control) {
      all.emplace_back(escape_of(control).substr(1), control);
    }
    return all;
  }();
  return table;
}

// A \u escape must name a whole character, so surrogates come only in pairs.
const Dfa& loose_escapes() {
  static const DfaPtr dfa = dfa_of_regex(fmt::format(
      R"(["\\/bfnrt]|u([\da-cefA-CEF]{0}|[dD][0-7]|[dD][89abAB]{0}{0}\\u[dD][c-fC-F]){0}{0})",
      R"([\da-fA-F])"));
  return *dfa;
}

std::vector<ByteSet> next_bytes_of(const Dfa& dfa) {
  std::vector<ByteSet> by_state(dfa.size());
  for (std::uint32_t index = 0; index < dfa.alphabet().size(); ++index) {
    ByteSet bytes;
    const Range range = dfa.alphabet().range(index);
    for (char32_t each = range.first; each <= range.last && each < 0x80; ++each) {
      bytes.insert(static_cast<char>(each));
    }
    bytes = range.last < 0x80 ? bytes : ByteSet::all();
    for (Dfa::State state = Dfa::kStart; state < dfa.size(); ++state) {
      by_state[state] |= dfa.next(state, index) == Dfa::kDead ? ByteSet() : bytes;
    }
  }
  return by_state;
}

}  // namespace

std::string escape_of(char32_t character) {
  constexpr std::u32string_view kShort = U"\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  const std::size_t at = kShort.find(character);
  return at < kShort.size() ? std::string{'\\', kLetters[at]}
                            : fmt::format("\\u{:04x}", std::uint32_t{character});
}

TextLexer::TextLexer(DfaPtr dfa, Count length, Quoting quoting, Budget& budget)
    : dfa_(std::move(dfa)), min_(length.min), max_(length.limit()), quoting_(quoting) {
  const std::size_t states = dfa_->size();
  const std::uint32_t classes = alphabet().size();
  budget.spend(states);
  for (Dfa::State state = Dfa::kStart; state < states; ++state) {
    const std::uint32_t distance = dfa_->distance(state);
    longest_distance_ = std::max(longest_distance_, distance == UINT32_MAX ? 0 : distance);
  }
  if (dfa_ != Dfa::any_text() && min_ <= max_) {
    budget.spend(min_ * states * classes / 8);
    finishes_.resize(min_ * states);
    for (std::size_t done = min_; done-- > 0;) {
      for (Dfa::State state = Dfa::kStart; state < states; ++state) {
        finishes_[done * states + state] =
            can_continue({state, static_cast<std::uint32_t>(done)}, {0, base::kMaxCodePoint});
      }
    }
  }
  if (quoting == Quoting::none && states <= kMaxStatesWithByteSets) {
    next_bytes_ = next_bytes_of(*dfa_);
  }
}

std::size_t TextLexer::count_texts(std::size_t enough, Budget& budget) const {
  std::size_t total = 0;
  std::size_t length = 0;
  // Every state can be finished, so each way to reach one stands for a text at least.
  for (std::map<LexState, std::size_t> ways = {{{Dfa::kStart}, is_empty() ? 0U : 1U}};
       !ways.empty();) {
    std::map<LexState, std::size_t> longer;
    std::size_t open = 0;
    for (const auto& [state, count] : ways) {
      total += may_end(state) ? count : 0;
      budget.spend(alphabet().size());
      for (std::uint32_t index = 0; index < alphabet().size(); ++index) {
        const Range range = alphabet().range(index);
        if (LexState next = state; count != 0 && step_char(next, range.first)) {
          longer[next] += count * (range.last - range.first + 1);
          open += count * (range.last - range.first + 1);
        }
      }
    }
    // A way that is longer than the automaton has a loop.
    if (total + open >= enough || (max_ == SIZE_MAX && open != 0 && ++length > dfa_->size())) {
      return enough;
    }
    ways = std::move(longer);
  }
  return total;
}

LexState TextLexer::start() const {
  return {.state = Dfa::kStart,
          .phase = quoting_ == Quoting::none ? Phase::inside : Phase::before_quote};
}

bool TextLexer::step(LexState& state, char byte) const {
  if (state.phase == Phase::escape) {
    return quoting_ == Quoting::json ? step_escape(state, byte) : step_loose_escape(state, byte);
  }
  if (state.phase != Phase::inside) {
    return std::exchange(state.phase, Phase::inside) == Phase::before_quote && byte == '"';
  }
  if (quoting_ != Quoting::none && state.partial.missing == 0) {
    if (byte == '"') {
      return may_end(std::exchange(state, {.phase = Phase::after_quote}));
    }
    if (byte == '\\') {
      state.phase = Phase::escape;
      return can_continue(state, {0, 0x1F}) || can_continue(state, {'"', '"'}) ||
             can_continue(state, {'\\', '\\'});
    }
    if (static_cast<std::uint8_t>(byte) < 0x20) {
      return false;
    }
  }
  return step_utf8(*this, state, byte);
}

// `partial` holds an escape that agrees with the bytes so far, and the number of those.
bool TextLexer::step_escape(LexState& state, char byte) const {
  const std::size_t depth = state.partial.length;
  const std::string_view so_far =
      std::string_view(escapes()[state.partial.value].first).substr(0, depth);
  for (std::uint32_t index = 0; index < escapes().size(); ++index) {
    const auto& [text, character] = escapes()[index];
    LexState after = {state.state, state.length};
    if (text[std::min(depth, text.size())] == byte && text.starts_with(so_far) &&
        step_char(after, character)) {
      state.partial = {.value = index, .length = static_cast<std::uint8_t>(depth + 1)};
      state = text.size() == depth + 1 ? after : state;
      return true;
    }
  }
  return false;
}

// `partial` holds the state of loose_escapes(), or 0 at the start.
bool TextLexer::step_loose_escape(LexState& state, char byte) const {
  const auto from = std::max(static_cast<Dfa::State>(state.partial.value), Dfa::kStart);
  const Dfa::State to = loose_escapes().step(from, static_cast<std::uint8_t>(byte));
  if (loose_escapes().is_accepting(to)) {
    state = {state.state, state.length};
    return step_char(state, ' ');
  }
  state.partial.value = to;
  return to != Dfa::kDead;
}

bool TextLexer::step_char(LexState& state, char32_t character) const {
  const Dfa::State to = dfa_->step(state.state, character);
  state.state = to;
  state.length += max_ != SIZE_MAX || state.length < min_ ? 1U : 0U;
  return can_finish(to, state.length);
}

bool TextLexer::can_continue(const LexState& state, Range characters) const {
  const std::uint32_t last = alphabet().class_of(characters.last);
  for (std::uint32_t index = alphabet().class_of(characters.first); index <= last; ++index) {
    if (can_finish(dfa_->next(state.state, index), state.length + 1)) {
      return true;
    }
  }
  return false;
}

bool TextLexer::can_finish(Dfa::State state, std::size_t length) const {
  if (length < min_) {
    return finishes_.empty() ? state != Dfa::kDead && min_ <= max_
                             : finishes_[length * dfa_->size() + state];
  }
  const std::uint32_t distance = dfa_->distance(state);
  return distance != UINT32_MAX && length + distance <= max_;
}

bool TextLexer::may_end(const LexState& state) const {
  return state.partial.missing == 0 && state.length >= min_ && dfa_->is_accepting(state.state);
}

bool TextLexer::is_accepting(const LexState& state) const {
  return quoting_ == Quoting::none ? may_end(state) : state.phase == Phase::after_quote;
}

ByteSet TextLexer::next_bytes(const LexState& state) const {
  if (state.phase == Phase::before_quote || state.phase == Phase::after_quote) {
    return ByteSet(state.phase == Phase::before_quote ? "\"" : "");
  }
  return next_bytes_.empty() ? ByteSet::all() : next_bytes_[state.state];
}

LexKey TextLexer::key(const LexState& state, std::size_t horizon) const {
  LexKey key = {dfa_->id(), state, min_ - std::min<std::size_t>(min_, state.length),
                max_ - state.length, static_cast<std::uint8_t>(quoting_)};
  key.state.length = 0;
  // A bound that is too far for one token to meet is as good as none.
  if (key.room > horizon + key.needed + longest_distance_) {
    key.room = SIZE_MAX;
  }
  if (finishes_.empty()) {
    key.needed = std::min(key.needed, horizon + 1);
  }
  return key;
}

}  // namespace nextok::grammar
