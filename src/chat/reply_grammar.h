#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/json_nesting.h"
#include "chat/reply_format.h"
#include "decode/text/matcher.h"

namespace nextok::chat {

// The replies that a format allows, as an automaton over their bytes. Threads may share it.
//
// It fixes the frame of a call and leaves two parts free: the answer (`text`) and the inside of the
// arguments (`json_arguments` and `xml_value`, of the tool that `tool` gives).
class ReplyGrammar {
 public:
  enum class Phase : std::uint8_t {
    lead,  // Only white space has come since the start, the reasoning or a required call.
    text,
    reasoning,
    head,       // From a call's opener to its arguments.
    bare_head,  // The same with no opener, so it may yet turn out to be text.
    json_arguments,
    json_tail,
    xml_between,
    xml_value,
    closer,
    done,
  };

  // A small value, so that a checkpoint is a copy and equal states allow the same tokens.
  struct State {
    Phase phase = Phase::lead;
    bool spent = false;  // The reasoning budget is. The caller, who counts tokens, sets it.
    bool reasoned = false;
    bool called = false;
    std::uint8_t spaces = 0;
    std::uint32_t think = 0;  // Bytes matched of a reasoning marker,
    std::uint32_t call = 0;   // of a call's marker,
    std::uint32_t fixed = 0;  // and of the fixed text at `choice` in this phase's list.
    std::uint32_t choice = 0;
    std::uint32_t tool = 0;  // In the order of ReplyFormat::tools.
    JsonNesting nesting = {};

    auto operator<=>(const State&) const = default;
  };

  explicit ReplyGrammar(std::shared_ptr<const ReplyFormat> format);

  [[nodiscard]] const ReplyFormat& format() const { return *format_; }
  [[nodiscard]] State start() const;

  // False if the byte may not come next, and the state is then of no use.
  [[nodiscard]] bool step(State& state, char byte) const;
  [[nodiscard]] bool may_end(const State& state) const;

  // From such a state, text is refused only if it holds a bracket or a marker's last byte.
  [[nodiscard]] bool is_free(const State& state) const;

  // The marker that each of `think` and `call` counts the bytes of.
  [[nodiscard]] std::string_view think_marker(const State& state) const;
  [[nodiscard]] std::string_view call_marker(const State& state) const;

 private:
  [[nodiscard]] bool requires_call() const { return format_->policy == ToolPolicy::required; }
  [[nodiscard]] bool may_open_call(const State& state) const;
  [[nodiscard]] bool step_lead(State& state, char byte) const;
  [[nodiscard]] bool step_text(State& state, char byte) const;
  [[nodiscard]] bool step_reasoning(State& state, char byte) const;
  [[nodiscard]] bool step_head(State& state, char byte) const;
  [[nodiscard]] bool step_arguments(State& state, char byte) const;
  [[nodiscard]] bool open_found(State& state) const;
  void end_call(State& state) const;

  std::shared_ptr<const ReplyFormat> format_;
  CallFrame frame_;
  std::vector<std::string> heads_;  // One for each tool, and then again for another spelling.
  decoding::Matcher think_open_;
  decoding::Matcher think_close_;
  decoding::Matcher call_open_;
  decoding::Matcher value_close_;
};

}  // namespace nextok::chat
