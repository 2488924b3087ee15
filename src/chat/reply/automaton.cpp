#include "chat/reply/automaton.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "nextok/error.h"

namespace nextok::chat {
namespace {

using Phase = ReplyAutomaton::Phase;
using State = ReplyAutomaton::State;

// Where no text may come, a model that wants to say something cannot stall in these.
constexpr std::uint8_t kMaxSpaces = 4;
constexpr std::uint8_t kMaxMarkups = 4;
// Line breaks between a marker and a constrained answer.
constexpr std::uint8_t kMaxBreaks = 2;

// Forgets all that belongs to the last phase, so that states which behave alike are equal.
void enter(State& state, Phase phase, bool is_after_marker = false) {
  state.phase = phase;
  state.is_after_marker = is_after_marker;
  state.spaces = 0;
  state.match = {};
  state.arguments = {};
}

// Where a header holds the name, a tool may have that of a channel.
void check_is_no_marker(std::string_view call, const std::string& name,
                        const std::vector<Start>& starts) {
  for (const Start& start : starts) {
    if (start.kind != Start::Kind::call && call.starts_with(start.text)) {
      throw InputError("tools",
                       fmt::format("tools has {0}, but a call to {0} would be read as {1:?}", name,
                                   decoding::unmarked(start.text)));
    }
  }
}

}  // namespace

ReplyAutomaton::ReplyAutomaton(std::shared_ptr<const MarkedFormat> format, ReplyPolicy policy)
    : format_(std::move(format)),
      policy_(std::move(policy)),
      reasoning_close_(std::array{format_->reasoning_close}) {
  for (const auto& [name, tool] : policy_.tools) {
    names_.push_back(name);
    is_allowed_.push_back(tool.is_allowed);
  }
  starts_ = choices_of(format_->starts);
  after_call_ = choices_of(format_->after_call);
  openers_ = decoding::MarkerSet(format_->openers(!names_.empty()));
  if (const std::optional<CallFormat>& calls = format_->calls; calls && !names_.empty()) {
    tail_ = Phrases({calls->tail});
    if (calls->arguments.syntax == Syntax::tagged) {
      tagged_.emplace(*calls, policy_.tools);
    } else {
      literal_.emplace(calls->arguments);
    }
  }
}

ReplyAutomaton::Choices ReplyAutomaton::choices_of(const std::vector<Start>& starts) const {
  Choices made;
  std::vector<std::string> texts;
  for (const Start& start : starts) {
    const std::size_t count = start.kind == Start::Kind::call ? names_.size() : 1;
    for (std::uint32_t tool = 0; tool < count; ++tool) {
      if (start.is_guess && (!is_allowed_[tool] || policy_.requires_call)) {
        continue;
      }
      const auto fill = [&](std::string_view text) {
        return start.kind == Start::Kind::call ? replaced(text, kNamePlace, names_[tool])
                                               : std::string(text);
      };
      texts.push_back(fill(start.text));
      if (start.kind == Start::Kind::call && !start.is_guess) {
        check_is_no_marker(texts.back(), names_[tool], starts);
      }
      made.by_id.push_back(
          {&start, tool, Phrases::size_of(fill(start.text.substr(0, start.opener_size)))});
    }
  }
  made.phrases = Phrases(std::move(texts));
  return made;
}

State ReplyAutomaton::start(bool is_in_reasoning) const {
  return {.phase = is_in_reasoning ? Phase::reasoning : Phase::start,
          .may_answer = !policy_.requires_call,
          .may_end = !policy_.requires_call,
          .is_budget_spent = policy_.reasoning_budget == 0U};
}

State ReplyAutomaton::start_reading() const {
  return {.phase = policy_.starts_in_reasoning ? Phase::reasoning : Phase::start,
          .is_lenient = true};
}

bool ReplyAutomaton::step(State& state, char byte, Effect& effect) const {
  switch (state.phase) {
    case Phase::start:
      return step_start(state, byte, effect);
    case Phase::answer:
      return search_answer(state, {&byte, 1}, effect);
    case Phase::reasoning:
      return step_reasoning(state, byte, effect);
    case Phase::arguments:
      return step_arguments(state, byte, effect);
    case Phase::tail:
      return step_tail(state, byte, effect);
    case Phase::after_call:
      break;
  }
  return step_after_call(state, byte, effect);
}

bool ReplyAutomaton::may_end(const State& state) const {
  switch (state.phase) {
    case Phase::start:
      return state.may_end && (state.match.empty() || !is_committed(state));
    case Phase::answer:
      return true;
    case Phase::reasoning:
      return state.may_end && !state.is_budget_spent;
    case Phase::after_call:
      return state.match.empty() && format_->calls.value().close.empty();
    default:
      return false;
  }
}

Outcomes ReplyAutomaton::outcomes(const State& state) const {
  if (state.phase != Phase::arguments) {
    return {};
  }
  return tagged_ ? tagged_->outcomes(state.arguments)
                 : literal_.value().outcomes(state.arguments.literal);
}

bool ReplyAutomaton::allows(const State& state, const Choices::Choice& choice) const {
  switch (choice.start->kind) {
    case Start::Kind::reasoning:
      return state.may_reason;
    case Start::Kind::answer:
      return state.may_answer;
    case Start::Kind::markup:
      return state.markups < kMaxMarkups;
    case Start::Kind::call:
      return state.may_call && is_allowed_[choice.tool];
    case Start::Kind::close:
      break;
  }
  return true;
}

bool ReplyAutomaton::is_committed(const State& state) const {
  if (state.phase != Phase::start) {
    return state.phase != Phase::answer && state.phase != Phase::reasoning;
  }
  // Texts that start alike have the same opener, so the first speaks for all.
  std::size_t opener_size = 0;
  const bool has_any = starts_.phrases.any_of(state.match, [&](std::size_t id) {
    opener_size = starts_.by_id[id].opener_size;
    return true;
  });
  return !state.may_answer || (has_any && opener_size != 0 && opener_size <= state.match.text.size);
}

bool ReplyAutomaton::is_viable(const State& state) const {
  const Choices& own = choices(state);
  return own.phrases.any_of(state.match,
                            [&](std::size_t id) { return allows(state, own.by_id[id]); });
}

bool ReplyAutomaton::is_only_call(const State& state) const {
  const Choices& own = choices(state);
  // The other starts are few, and a call has one for each tool.
  const std::string_view text = own.phrases.text(state.match);
  const auto& starts = state.phase == Phase::after_call ? format_->after_call : format_->starts;
  return !text.empty() && std::ranges::none_of(starts, [&](const Start& start) {
    return start.kind != Start::Kind::call && start.text.starts_with(text);
  });
}

bool ReplyAutomaton::is_in_call(const State& state) const {
  if (state.phase == Phase::start || state.phase == Phase::after_call) {
    return is_committed(state) && is_only_call(state);
  }
  return state.phase == Phase::arguments || state.phase == Phase::tail;
}

void ReplyAutomaton::enter_answer(State& state) const {
  enter(state, Phase::answer);
  if (policy_.constrains_answer && !state.is_lenient) {
    state.may_reason = state.may_call = false;
  }
}

void ReplyAutomaton::close_answer(State& state) {
  enter(state, Phase::start);
  state.may_reason = state.may_answer = state.may_call = false;
}

// Even with a budget of 0 a model may open its reasoning once, since many always start that way.
void ReplyAutomaton::spend_budget(State& state) {
  state.is_budget_spent = true;
  state.may_reason = state.may_reason && !state.has_reasoned;
}

bool ReplyAutomaton::step_start(State& state, char byte, Effect& effect) const {
  const bool is_committed_before = is_committed(state);
  // Decoding writes a call as the template does, but cannot steer one that it has yet to recognise.
  const bool is_loose = is_only_call(state) && (state.is_lenient || !is_committed_before);
  const bool is_whole = starts_.phrases.found(state.match).has_value();
  if (starts_.phrases.take(state.match, byte, is_loose && !is_whole)) {
    return settle(state, effect);
  }
  if (is_whole) {  // A name that is the start of another has ended.
    return begin(state, effect) && step(state, byte, effect);
  }
  if (state.match.empty() && is_space(byte)) {
    return step_space(state, byte, effect);
  }
  if (is_committed_before) {
    return false;
  }
  const std::string text = std::string(starts_.phrases.text(state.match)) + byte;
  enter_answer(state);
  return search_answer(state, text, effect);
}

bool ReplyAutomaton::step_space(State& state, char byte, Effect& effect) const {
  effect.text = Region::visible;
  if (!state.may_answer) {
    return ++state.spaces <= kMaxSpaces;
  }
  if (!policy_.constrains_answer || state.is_lenient) {
    return true;
  }
  if (!state.is_after_marker || byte != '\n' || ++state.spaces > kMaxBreaks) {
    enter_answer(state);
  }
  return true;
}

bool ReplyAutomaton::step_after_call(State& state, char byte, Effect& effect) const {
  const bool is_whole = after_call_.phrases.found(state.match).has_value();
  if (after_call_.phrases.take(state.match, byte,
                               state.is_lenient && !is_whole && !may_end(state))) {
    return settle(state, effect);
  }
  if (is_whole) {
    return begin(state, effect) && step(state, byte, effect);
  }
  if (!may_end(state)) {
    return false;
  }
  enter(state, Phase::start, true);
  return step(state, byte, effect);
}

bool ReplyAutomaton::search_answer(State& state, std::string_view bytes, Effect& effect) const {
  for (const char byte : bytes) {
    state.match.text = openers_.search(state.match.text, byte);
  }
  effect.text = Region::visible;
  effect.held = state.match.text.size;
  if (!openers_.found(state.match.text)) {
    return true;
  }
  const std::string_view opener = openers_.text(state.match.text);
  enter(state, Phase::start);
  return std::ranges::all_of(opener,
                             [&](char byte) { return starts_.phrases.take(state.match, byte); }) &&
         settle(state, effect);
}

// For a match that has just grown.
bool ReplyAutomaton::settle(State& state, Effect& effect) const {
  const Choices& own = choices(state);
  const std::optional<std::size_t> id = own.phrases.found(state.match);
  if (id &&
      (own.by_id[*id].start->kind != Start::Kind::call || own.phrases.is_final(state.match))) {
    return begin(state, effect);
  }
  return !is_committed(state) || is_viable(state);
}

// For a match that is whole.
bool ReplyAutomaton::begin(State& state, Effect& effect) const {
  const Choices& own = choices(state);
  const Choices::Choice& choice = own.by_id[own.phrases.found(state.match).value()];
  if (!allows(state, choice)) {
    return false;
  }
  const Start::Kind kind = choice.start->kind;
  if (kind != Start::Kind::call) {
    effect.ends_marker = true;
    if (kind == Start::Kind::markup && !state.may_answer) {
      ++state.markups;
    }
    enter(state, kind == Start::Kind::reasoning ? Phase::reasoning : Phase::start, true);
    if (kind == Start::Kind::answer) {
      enter_answer(state);
    }
    return true;
  }
  effect.opens_call = true;
  enter(state, Phase::arguments);
  state.tool = choice.tool;
  state.markups = 0;
  state.arguments.literal.is_lenient = state.is_lenient;
  if (tagged_) {
    effect.arguments.json += '{';
    return true;
  }
  // A required call may come from a model that was never taught to end its strings.
  const Syntax syntax = format_->calls.value().arguments.syntax;
  state.arguments.literal.keeps_line_breaks =
      state.is_lenient || !policy_.requires_call || syntax != Syntax::json;
  return step_arguments(state, first_byte(syntax).front(), effect);
}

bool ReplyAutomaton::step_reasoning(State& state, char byte, Effect& effect) const {
  if (!state.is_budget_spent) {
    state.match.text = reasoning_close_.search(state.match.text, byte);
  } else if (!reasoning_close_.extend(state.match.text, byte)) {
    return false;
  }
  effect.text = Region::reasoning;
  effect.held = state.match.text.size;
  if (reasoning_close_.found(state.match.text)) {
    effect.ends_marker = true;
    enter(state, Phase::start, true);
    state.has_reasoned = true;
    state.may_reason = state.is_lenient || !(state.is_budget_spent || policy_.requires_call ||
                                             policy_.constrains_answer);
  }
  return true;
}

bool ReplyAutomaton::step_arguments(State& state, char byte, Effect& effect) const {
  const Status status =
      tagged_ ? tagged_->step(state.arguments, state.tool, byte, effect.arguments)
              : literal_.value().step(state.arguments.literal, byte, effect.arguments);
  if (status != Status::complete) {
    return status == Status::open;
  }
  const std::string& tail = format_->calls.value().tail;
  const std::string_view seen = tagged_ ? tagged_->tail_so_far(state.arguments) : "";
  enter(state, Phase::tail);
  if (tail.empty()) {
    end_call(state, effect);
    return true;
  }
  // Tagged arguments have taken the white space before the tail, and its first bytes.
  const std::size_t start = tail.find(seen);
  if (start == std::string::npos) {
    return false;
  }
  const std::string_view taken(tail.data(), start + seen.size());
  return std::ranges::all_of(taken, [&](char each) { return step_tail(state, each, effect); });
}

bool ReplyAutomaton::step_tail(State& state, char byte, Effect& effect) const {
  if (!tail_.take(state.match, byte, state.is_lenient)) {
    return false;
  }
  if (tail_.found(state.match)) {
    end_call(state, effect);
  }
  return true;
}

void ReplyAutomaton::end_call(State& state, Effect& effect) const {
  effect.ends_call = true;
  enter(state, format_->after_call.empty() ? Phase::start : Phase::after_call, true);
  state.tool = 0;
  state.may_end = true;
  if (!state.is_lenient) {
    state.may_call = policy_.parallel_calls && format_->calls.value().separator.has_value();
    // A model that may not make the next call would write it as text.
    state.may_answer = state.may_answer && state.may_call && !policy_.constrains_answer;
    state.may_reason = state.may_reason && state.may_answer;
  }
}

}  // namespace nextok::chat
