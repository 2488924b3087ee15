#include "chat/reply_grammar.h"

#include <algorithm>
#include <array>
#include <utility>

namespace nextok::chat {
namespace {

using Phase = ReplyGrammar::Phase;
using State = ReplyGrammar::State;

// Where a call is required, so that a model which wants to say something else cannot stall.
constexpr std::uint8_t kMostSpaces = 2;

constexpr auto kXmlBetween = std::to_array<std::string_view>({"\n<parameter=", "\n</function>\n"});

void enter(State& state, Phase phase) {
  state = {.phase = phase,
           .spent = state.spent,
           .reasoned = state.reasoned,
           .called = state.called,
           .tool = state.tool};
}

// Advances along the first of the texts that has the bytes so far, and then this one. Those that
// start alike are next to each other.
template <class Texts>
bool follow(const Texts& texts, State& state, char byte) {
  const std::string_view so_far = std::string_view(texts[state.choice]).substr(0, state.fixed);
  for (std::uint32_t index = state.choice; index < texts.size(); ++index) {
    const std::string_view text = texts[index];
    if (!text.starts_with(so_far)) {
      break;
    }
    if (text.size() > state.fixed && text[state.fixed] == byte) {
      state.choice = index;
      ++state.fixed;
      return true;
    }
  }
  return false;
}

// Whether the byte is the next of a marker that has been followed from its start.
bool extends(std::string_view marker, std::uint32_t matched, char byte) {
  return matched < marker.size() && marker[matched] == byte;
}

}  // namespace

ReplyGrammar::ReplyGrammar(std::shared_ptr<const ReplyFormat> format)
    : format_(std::move(format)),
      frame_(frame_of(format_->tool_format)),
      think_open_(format_->markers.reasoning_open),
      think_close_(format_->markers.reasoning_close),
      call_open_(std::string(frame_.opener)),
      value_close_("</parameter>") {
  const auto add_heads = [&](std::string_view before_name) {
    for (const auto& tool : format_->tools) {
      heads_.push_back(frame_.head(before_name, tool.first));
    }
  };
  add_heads(frame_.before_name);
  if (!frame_.also_before_name.empty() && !requires_call()) {
    add_heads(frame_.also_before_name);
  }
}

State ReplyGrammar::start() const {
  return {.phase = format_->starts_in_reasoning ? Phase::reasoning : Phase::lead,
          .spent = format_->reasoning_budget == 0U};
}

bool ReplyGrammar::step(State& state, char byte) const {
  switch (state.phase) {
    case Phase::lead:
      return step_lead(state, byte);
    case Phase::text:
      return step_text(state, byte);
    case Phase::reasoning:
      return step_reasoning(state, byte);
    case Phase::head:
    case Phase::bare_head:
      return step_head(state, byte);
    case Phase::closer:
      if (!extends(frame_.closer, state.call, byte)) {
        return false;
      }
      if (++state.call == frame_.closer.size()) {
        end_call(state);
      }
      return true;
    case Phase::done:
      return false;
    default:
      return step_arguments(state, byte);
  }
}

bool ReplyGrammar::may_end(const State& state) const {
  switch (state.phase) {
    case Phase::lead:
      return !requires_call() || (state.called && state.call == 0);
    case Phase::reasoning:
      return !requires_call() && !state.spent;
    case Phase::text:
    case Phase::bare_head:
    case Phase::done:
      return true;
    default:
      return false;
  }
}

bool ReplyGrammar::is_free(const State& state) const {
  switch (state.phase) {
    case Phase::lead:
      return !requires_call();
    case Phase::reasoning:
      return !state.spent;
    case Phase::text:
    case Phase::bare_head:
    case Phase::json_arguments:
    case Phase::xml_value:
      return true;
    default:
      return false;
  }
}

std::string_view ReplyGrammar::think_marker(const State& state) const {
  return (state.phase == Phase::reasoning ? think_close_ : think_open_).pattern();
}

std::string_view ReplyGrammar::call_marker(const State& state) const {
  return state.phase == Phase::closer ? frame_.closer : frame_.opener;
}

bool ReplyGrammar::may_open_call(const State& state) const {
  return format_->may_call() && (!state.called || (format_->parallel_calls && !frame_.bare));
}

bool ReplyGrammar::step_lead(State& state, char byte) const {
  const std::uint32_t matched = std::max(state.think, state.call);
  if (matched == 0 && is_space(byte)) {
    return !requires_call() || ++state.spaces <= kMostSpaces;
  }
  if (matched == 0 && frame_.bare && byte == '{') {
    enter(state, requires_call() ? Phase::head : Phase::bare_head);
    return step_head(state, byte);
  }
  const bool thinks = state.think == matched && extends(think_open_.pattern(), matched, byte) &&
                      !(requires_call() && (state.reasoned || state.called));
  const bool calls = state.call == matched && extends(frame_.opener, matched, byte);
  if (!thinks && !calls) {
    state.phase = Phase::text;
    return !requires_call() && step_text(state, byte);
  }
  state.think = thinks ? matched + 1 : 0;
  state.call = calls ? matched + 1 : 0;
  return open_found(state);
}

bool ReplyGrammar::step_text(State& state, char byte) const {
  state.think = think_open_.next(state.think, byte);
  state.call = call_open_.next(state.call, byte);
  return open_found(state);
}

// With no budget a model may still open its reasoning once, since many always start that way.
bool ReplyGrammar::open_found(State& state) const {
  if (think_open_.found(state.think)) {
    enter(state, Phase::reasoning);
    return !(state.spent && state.reasoned);
  }
  if (call_open_.found(state.call)) {
    enter(state, Phase::head);
    return may_open_call(state);
  }
  return true;
}

bool ReplyGrammar::step_reasoning(State& state, char byte) const {
  if (state.spent && !extends(think_close_.pattern(), state.think, byte)) {
    return false;
  }
  state.think = think_close_.next(state.think, byte);
  if (think_close_.found(state.think)) {
    state.reasoned = true;
    enter(state, Phase::lead);
  }
  return true;
}

bool ReplyGrammar::step_head(State& state, char byte) const {
  if (!follow(heads_, state, byte)) {
    const bool was_bare = state.phase == Phase::bare_head;
    enter(state, Phase::text);
    return was_bare && step_text(state, byte);
  }
  if (state.fixed < heads_[state.choice].size()) {
    return true;
  }
  state.tool = state.choice % static_cast<std::uint32_t>(format_->tools.size());
  const bool is_xml = format_->tool_format == ToolFormat::qwen_xml;
  enter(state, is_xml ? Phase::xml_between : Phase::json_arguments);
  state.nesting.depth = is_xml ? 0 : 1;
  return may_open_call(state);
}

bool ReplyGrammar::step_arguments(State& state, char byte) const {
  if (state.phase == Phase::json_arguments) {
    state.nesting.take(byte);
    if (state.nesting.depth == 0) {
      enter(state, Phase::json_tail);
      return byte == '}';
    }
  } else if (state.phase == Phase::xml_value) {
    state.fixed = value_close_.next(state.fixed, byte);
    if (value_close_.found(state.fixed)) {
      enter(state, Phase::xml_between);
    }
  } else if (state.phase == Phase::xml_between) {
    if (!follow(kXmlBetween, state, byte)) {
      return false;
    }
    if (state.fixed == kXmlBetween.at(state.choice).size()) {
      enter(state, state.choice == 0 ? Phase::xml_value : Phase::closer);
    }
  } else if (!extends("}\n", state.fixed++, byte)) {
    return false;
  } else if (frame_.bare) {
    end_call(state);
  } else if (byte == '\n') {
    enter(state, Phase::closer);
  }
  return true;
}

void ReplyGrammar::end_call(State& state) const {
  state.called = true;
  if (!requires_call()) {
    enter(state, Phase::text);
  } else {
    enter(state, may_open_call(state) ? Phase::lead : Phase::done);
  }
}

}  // namespace nextok::chat
