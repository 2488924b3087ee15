#include "chat/reply/automaton.h"

#include <algorithm>
#include <utility>

namespace nextok::chat {
namespace {

using Phase = ReplyAutomaton::Phase;
using State = ReplyAutomaton::State;

// White space before a required call. A model that wants to say something else cannot stall in it.
constexpr std::uint8_t kMaxSpaces = 2;

// Forgets all that belongs to the last phase, so that states which behave alike are equal.
void enter(State& state, Phase phase) {
  state = {.phase = phase,
           .budget_spent = state.budget_spent,
           .has_reasoned = state.has_reasoned,
           .has_called = state.has_called,
           .tool = state.tool};
}

// Whether the byte is the next of a fixed text, of which so many bytes have come.
bool extends(std::string_view marker, std::uint32_t matched, char byte) {
  return matched < marker.size() && marker[matched] == byte;
}

}  // namespace

ReplyAutomaton::ReplyAutomaton(ReplyFormat format)
    : format_(std::move(format)),
      call_(format_.call_format != nullptr ? *format_.call_format : CallFormat()),
      reasoning_open_(format_.markers.reasoning_open),
      reasoning_close_(format_.markers.reasoning_close),
      call_open_(std::string(call_.opener)) {
  const auto add_heads = [&](std::string_view before_name) {
    for (const auto& tool : format_.tools) {
      heads_.push_back(call_.head(before_name, tool.first));
    }
  };
  add_heads(call_.before_name);
  if (!call_.other_before_name.empty() && !requires_call()) {
    add_heads(call_.other_before_name);
  }
}

State ReplyAutomaton::start() const {
  return {.phase = format_.starts_in_reasoning ? Phase::reasoning : Phase::start,
          .budget_spent = format_.reasoning_budget == 0U};
}

bool ReplyAutomaton::step(State& state, char byte) const {
  switch (state.phase) {
    case Phase::start:
      return step_start(state, byte);
    case Phase::text:
      return step_text(state, byte);
    case Phase::reasoning:
      return step_reasoning(state, byte);
    case Phase::head:
    case Phase::bare_head:
      return step_head(state, byte);
    case Phase::done:
      return false;
    default:
      return step_call(state, byte);
  }
}

bool ReplyAutomaton::may_end(const State& state) const {
  switch (state.phase) {
    case Phase::start:
      return !requires_call() || (state.has_called && state.call_matched == 0);
    case Phase::reasoning:
      return !requires_call() && !state.budget_spent;
    case Phase::text:
    case Phase::bare_head:
    case Phase::done:
      return true;
    default:
      return false;
  }
}

bool ReplyAutomaton::is_free(const State& state) const {
  switch (state.phase) {
    case Phase::start:
      return !requires_call();
    case Phase::reasoning:
      return !state.budget_spent;
    case Phase::text:
    case Phase::bare_head:
      return true;
    case Phase::arguments:
      return state.arguments.is_free();
    default:
      return false;
  }
}

std::string_view ReplyAutomaton::reasoning_marker(const State& state) const {
  return (state.phase == Phase::reasoning ? reasoning_close_ : reasoning_open_).pattern();
}

std::string_view ReplyAutomaton::call_marker(const State& state) const {
  return state.phase == Phase::closer ? call_.closer : call_.opener;
}

bool ReplyAutomaton::may_open_call(const State& state) const {
  return format_.may_call() &&
         (!state.has_called || (format_.parallel_calls && !call_.may_be_bare));
}

bool ReplyAutomaton::step_start(State& state, char byte) const {
  const std::uint32_t matched = std::max(state.reasoning_matched, state.call_matched);
  if (matched == 0 && is_space(byte)) {
    return !requires_call() || ++state.spaces <= kMaxSpaces;
  }
  if (matched == 0 && call_.may_be_bare && byte == call_.before_name.front()) {
    enter(state, requires_call() ? Phase::head : Phase::bare_head);
    return step_head(state, byte);
  }
  const bool opens_reasoning = state.reasoning_matched == matched &&
                               extends(reasoning_open_.pattern(), matched, byte) &&
                               !(requires_call() && (state.has_reasoned || state.has_called));
  const bool opens_call = state.call_matched == matched && extends(call_.opener, matched, byte);
  if (!opens_reasoning && !opens_call) {
    state.phase = Phase::text;
    return !requires_call() && step_text(state, byte);
  }
  state.reasoning_matched = opens_reasoning ? matched + 1 : 0;
  state.call_matched = opens_call ? matched + 1 : 0;
  return enter_if_opened(state);
}

bool ReplyAutomaton::step_text(State& state, char byte) const {
  state.reasoning_matched = reasoning_open_.next(state.reasoning_matched, byte);
  state.call_matched = call_open_.next(state.call_matched, byte);
  return enter_if_opened(state);
}

// Even with a budget of 0 a model may open its reasoning once, since many always start that way.
bool ReplyAutomaton::enter_if_opened(State& state) const {
  if (reasoning_open_.found(state.reasoning_matched)) {
    enter(state, Phase::reasoning);
    return !(state.budget_spent && state.has_reasoned);
  }
  if (call_open_.found(state.call_matched)) {
    enter(state, Phase::head);
    return may_open_call(state);
  }
  return true;
}

bool ReplyAutomaton::step_reasoning(State& state, char byte) const {
  if (state.budget_spent && !extends(reasoning_close_.pattern(), state.reasoning_matched, byte)) {
    return false;
  }
  state.reasoning_matched = reasoning_close_.next(state.reasoning_matched, byte);
  if (reasoning_close_.found(state.reasoning_matched)) {
    state.has_reasoned = true;
    enter(state, Phase::start);
  }
  return true;
}

bool ReplyAutomaton::step_head(State& state, char byte) const {
  if (!state.literal.take(heads_, byte)) {
    const bool was_bare = state.phase == Phase::bare_head;
    enter(state, Phase::text);
    return was_bare && step_text(state, byte);
  }
  if (!state.literal.is_complete(heads_)) {
    return true;
  }
  state.tool = state.literal.index % static_cast<std::uint32_t>(format_.tools.size());
  enter(state, Phase::arguments);
  return may_open_call(state) && (!call_.arguments->starts_in_head || step_call(state, byte));
}

// From the arguments to the end of the closer. A format may lack either of the last two parts.
bool ReplyAutomaton::step_call(State& state, char byte) const {
  if (state.phase == Phase::arguments) {
    if (const CallStatus status = call_.arguments->step(state.arguments, byte);
        status != CallStatus::complete) {
      return status == CallStatus::open;
    }
    enter(state, Phase::after_arguments);
  } else if (state.phase == Phase::after_arguments) {
    if (!extends(call_.after_arguments, state.literal.matched++, byte)) {
      return false;
    }
  } else if (!extends(call_.closer, state.call_matched++, byte)) {
    return false;
  }
  if (state.phase == Phase::after_arguments &&
      state.literal.matched == call_.after_arguments.size()) {
    enter(state, Phase::closer);
  }
  if (state.phase == Phase::closer && state.call_matched == call_.closer.size()) {
    state.has_called = true;
    const Phase if_required = may_open_call(state) ? Phase::start : Phase::done;
    enter(state, requires_call() ? if_required : Phase::text);
  }
  return true;
}

}  // namespace nextok::chat
