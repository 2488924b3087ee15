#include "chat/reply/parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "base/hash.h"
#include "nextok/error.h"
#include "nextok/json/text.h"

namespace nextok::chat {
namespace {

using Phase = ReplyAutomaton::Phase;

constexpr std::string_view kMalformed = "is malformed, or names no tool of the request";

// What a call to a tool holds even without its opener, with no white space.
std::string trace_of(const Start& start, const CallFormat& format, const std::string& name) {
  const std::size_t at = start.text.find(kNamePlace);
  std::string_view text = start.text;
  text.remove_prefix(start.opener_size <= at ? start.opener_size : 0);
  std::string trace;
  for (const std::string_view atom : Atoms().split(text)) {
    if (atom != kIdPlace && atom != kIndexPlace) {
      trace += atom;
    } else if (trace.find(kNamePlace) == std::string::npos) {
      trace.clear();
    } else {
      break;
    }
  }
  if (!start.is_guess && trace.starts_with(kNamePlace)) {  // A name alone may be only a word.
    trace =
        trace == kNamePlace ? trace + format.arguments.key_open : start.text.substr(0, at) + trace;
  }
  return without_spaces(decoding::unmarked(replaced(trace, kNamePlace, name)));
}

}  // namespace

ReplyParser::ReplyParser(std::shared_ptr<const ReplyAutomaton> automaton, std::uint64_t key)
    : automaton_(std::move(automaton)),
      key_(key),
      may_call_(automaton_->policy().may_call()),
      state_(automaton_->start_reading()),
      after_marker_(state_.phase == Phase::reasoning) {}

void ReplyParser::push(const TextPiece& piece) {
  const std::string text = piece.is_marker
                               ? decoding::marked(piece.text, automaton_->format().tokens)
                               : std::string(piece.text);
  std::ranges::for_each(text, [this](char byte) { take(byte); });
}

void ReplyParser::take(char byte) {
  const ReplyAutomaton::State before = state_;
  ReplyAutomaton::Effect effect;
  if (!automaton_->step(state_, byte, effect)) {
    state_ = before;
    const bool was_answer = state_.phase == Phase::answer;
    if (automaton_->is_in_call(state_)) {
      give_up_call(kMalformed);
    }
    unsettled_.append(was_answer ? 1 : 0, byte);  // It has completed an opener that is forbidden.
    release(Region::visible, 0);
    automaton_->enter_answer(state_);
    if (!was_answer) {
      take(byte);
    }
    return;
  }
  unsettled_ += byte;
  if (effect.text) {
    release(*effect.text, effect.held);
  }
  if (effect.ends_marker) {
    end_marker();
  }
  if (effect.opens_call) {
    open_call();
  }
  std::string& json = effect.arguments.json;
  if (!json.empty() && state_.phase != Phase::arguments) {
    last_brace_ = json.back();
    json.pop_back();
  }
  add_arguments(json);
  if (effect.ends_call) {
    end_call();
  }
}

void ReplyParser::finish(bool stopped) {
  if (state_.phase == Phase::tail && stopped) {
    end_call();
  } else if (automaton_->is_in_call(state_)) {
    give_up_call("was cut short");
  } else if (state_.phase == Phase::reasoning) {
    release(Region::reasoning, 0);
  } else if (!automaton_->is_committed(state_)) {
    release(Region::visible, 0);
  }
  unsettled_.clear();
  automaton_->enter_answer(state_);
  if (!after_marker_) {
    message_.content += content_gap_;
    delta_.content += content_gap_;
  }
  content_gap_.clear();
  if (warnings_.empty()) {
    warn_of_unread_call();
  }
}

ChatDelta ReplyParser::take_delta() { return std::exchange(delta_, {}); }

void ReplyParser::release(Region region, std::size_t held) {
  const std::size_t size = unsettled_.size() - std::min(held, unsettled_.size());
  const std::string text = decoding::unmarked(std::string_view(unsettled_).substr(0, size));
  unsettled_.erase(0, size);
  if (region == Region::reasoning) {
    add_reasoning(text);
  } else {
    add_content(text);
  }
}

// A model with channels may come back to one, and does not part its texts itself.
void ReplyParser::end_marker() {
  unsettled_.clear();
  after_marker_ = true;
  if (automaton_->format().has_markup) {
    content_gap_ = message_.content.empty() ? content_gap_ : "\n\n";
    reasoning_gap_ = message_.reasoning_content.empty() ? reasoning_gap_ : "\n\n";
  }
}

void ReplyParser::add_reasoning(std::string_view text) {
  for (const char byte : text) {
    if (is_space(byte) && message_.reasoning_content.empty()) {
      continue;
    }
    reasoning_gap_ += byte;
    if (!is_space(byte)) {
      message_.reasoning_content += reasoning_gap_;
      delta_.reasoning_content += std::exchange(reasoning_gap_, "");
    }
  }
}

void ReplyParser::add_content(std::string_view text) {
  for (const char byte : text) {
    const bool is_first = message_.content.empty();
    if (is_space(byte) && (is_first || may_call_)) {
      content_gap_ += byte;
      continue;
    }
    if (std::exchange(after_marker_, false) && is_first) {
      // The indentation of the first line stays.
      const std::size_t line_end = content_gap_.rfind('\n');
      content_gap_.erase(0, line_end == std::string::npos ? line_end : line_end + 1);
    }
    content_gap_ += byte;
    message_.content += content_gap_;
    delta_.content += std::exchange(content_gap_, "");
  }
}

void ReplyParser::open_call() {
  std::vector<ToolCall>& calls = message_.tool_calls;
  const std::uint64_t index = calls.size();
  const std::uint64_t id = base::hash(std::as_bytes(std::span(&index, 1)), key_);
  calls.push_back({.id = fmt::format("call_{:016x}", id), .name = automaton_->tool_name(state_)});
  delta_.tool_calls.push_back({.index = index, .id = calls.back().id, .name = calls.back().name});
}

void ReplyParser::add_arguments(std::string_view json) {
  if (json.empty()) {
    return;
  }
  if (delta_.tool_calls.empty()) {
    delta_.tool_calls.push_back({.index = message_.tool_calls.size() - 1});
  }
  message_.tool_calls.back().arguments += json;
  delta_.tool_calls.back().arguments += json;
}

void ReplyParser::end_call() {
  try {
    static_cast<void>(json::parse(message_.tool_calls.back().arguments + last_brace_));
  } catch (const InputError&) {
    give_up_call(kMalformed);
    return;
  }
  add_arguments(last_brace_);
  unsettled_.clear();
  ++complete_calls_;
  after_marker_ = true;
}

void ReplyParser::give_up_call(std::string_view cause) {
  release(Region::visible, 0);
  warnings_.push_back(fmt::format("a tool call {}, so its text is in the content", cause));
}

// A call inside reasoning, or one after text that lacks its opener, may be only an example. So it
// stays where it is.
void ReplyParser::warn_of_unread_call() {
  const MarkedFormat& format = automaton_->format();
  if (!format.calls || !may_call_) {
    return;
  }
  // Reasoning often drafts the call that follows it.
  const std::string_view reasoning =
      message_.tool_calls.empty() ? std::string_view(message_.reasoning_content) : "";
  const std::array texts = {std::pair("reasoning", without_spaces(reasoning)),
                            std::pair("content", without_spaces(message_.content))};
  for (const auto& [place, text] : texts) {
    for (const auto& tool : automaton_->policy().tools) {
      const auto is_there = [&, &searched = text](const Start& start) {
        return start.kind == Start::Kind::call &&
               searched.find(trace_of(start, *format.calls, tool.first)) != std::string::npos;
      };
      if (text.find(tool.first) != std::string::npos &&
          std::ranges::any_of(format.starts, is_there)) {
        warnings_.push_back(fmt::format(
            "the {} holds what looks like a call to {}, which was not read as one, since no marker "
            "opened a call there",
            place, tool.first));
        return;
      }
    }
  }
}

}  // namespace nextok::chat
