#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chat/formats/call_format.h"
#include "decode/text/matcher.h"

namespace nextok::chat {

// The replies that a ReplyFormat allows, as an automaton over their bytes. Threads may share it.
//
// It enforces tool_choice, the reasoning budget and the fixed text of a call. It leaves the answer
// and the values of arguments free; segmenter.h puts a grammar on those.
class ReplyAutomaton {
 public:
  enum class Phase : std::uint8_t {
    start,  // Only white space has come since the start, the reasoning or a required call.
    text,
    reasoning,
    head,       // From a call's opener to its arguments.
    bare_head,  // The same with no opener, so it may yet turn out to be text.
    arguments,
    after_arguments,
    closer,
    done,
  };

  // A small value, so that a checkpoint is a copy. Equal states allow the same tokens.
  struct State {
    Phase phase = Phase::start;
    bool budget_spent = false;  // For reasoning. The caller sets it, since it counts the tokens.
    bool has_reasoned = false;
    bool has_called = false;
    std::uint8_t spaces = 0;
    std::uint32_t reasoning_matched = 0;  // Bytes so far of reasoning_marker().
    std::uint32_t call_matched = 0;       // Bytes so far of call_marker().
    LiteralMatch literal = {};            // In a head, or after the arguments.
    std::uint32_t tool = 0;               // In the order of ReplyFormat::tools.
    ArgumentState arguments = {};

    [[nodiscard]] bool is_in_marker() const { return reasoning_matched + call_matched != 0; }

    auto operator<=>(const State&) const = default;
  };

  explicit ReplyAutomaton(ReplyFormat format);

  [[nodiscard]] const ReplyFormat& format() const { return format_; }
  [[nodiscard]] State start() const;

  // False if the byte may not come next. The state must then be discarded.
  [[nodiscard]] bool step(State& state, char byte) const;
  [[nodiscard]] bool may_end(const State& state) const;
  [[nodiscard]] bool may_open_call(const State& state) const;

  // In a free state, a text is rejected only if it holds the last byte of a marker, or one of
  // ArgumentSyntax::edge_bytes.
  [[nodiscard]] bool is_free(const State& state) const;

  // The markers that may come next: the opener, or the closer from inside.
  [[nodiscard]] std::string_view reasoning_marker(const State& state) const;
  [[nodiscard]] std::string_view call_marker(const State& state) const;

 private:
  [[nodiscard]] bool requires_call() const { return format_.tool_choice == ToolChoice::required; }
  [[nodiscard]] bool step_start(State& state, char byte) const;
  [[nodiscard]] bool step_text(State& state, char byte) const;
  [[nodiscard]] bool step_reasoning(State& state, char byte) const;
  [[nodiscard]] bool step_head(State& state, char byte) const;
  [[nodiscard]] bool step_call(State& state, char byte) const;
  [[nodiscard]] bool enter_if_opened(State& state) const;

  ReplyFormat format_;
  CallFormat call_;                 // Empty if the format has none.
  std::vector<std::string> heads_;  // One for each tool, and then again with other_before_name.
  decoding::Matcher reasoning_open_;
  decoding::Matcher reasoning_close_;
  decoding::Matcher call_open_;
};

}  // namespace nextok::chat
