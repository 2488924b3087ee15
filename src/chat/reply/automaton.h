#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/arguments/tagged.h"
#include "chat/policy.h"
#include "chat/reply/markers.h"
#include "chat/reply/phrases.h"

namespace nextok::chat {

// The replies that a format and a request allow, as an automaton over marked text. It says what
// each byte is, and translates arguments to JSON. Decoding and the reader of a reply both run it,
// so what is enforced is what is read. Threads may share it.
class ReplyAutomaton {
 public:
  enum class Phase : std::uint8_t {
    start,  // A marker or a call may begin: at first, after one, and once an opener has come.
    answer,
    reasoning,
    arguments,
    tail,
    after_call,  // In a list of calls.
  };

  // A plain value, so that a checkpoint is a copy. Equal states allow the same tokens.
  struct State {
    Phase phase = Phase::start;
    // A reader takes what decoding would have forbidden, where its meaning is clear.
    bool is_lenient = false;
    bool may_reason = true;
    bool may_answer = true;
    bool may_call = true;
    bool may_end = true;
    bool has_reasoned = false;
    bool is_budget_spent = false;  // The caller counts the tokens of reasoning.
    bool is_after_marker = false;
    std::uint8_t spaces = 0;
    std::uint8_t markups = 0;
    std::uint32_t tool = 0;  // In the order of ReplyPolicy::tools.
    Phrases::Match match = {};
    ArgumentState arguments = {};

    auto operator<=>(const State&) const = default;
  };

  // What a byte has settled, in this order.
  struct Effect {
    std::optional<Region> text = {};  // The bytes that were not settled are text of this region,
    std::size_t held = 0;             // except so many of the last.
    bool ends_marker = false;
    bool opens_call = false;
    Translation arguments = {};
    bool ends_call = false;
  };

  ReplyAutomaton(std::shared_ptr<const MarkedFormat> format, ReplyPolicy policy);

  [[nodiscard]] const MarkedFormat& format() const { return *format_; }
  [[nodiscard]] const ReplyPolicy& policy() const { return policy_; }
  [[nodiscard]] const std::string& tool_name(const State& state) const {
    return names_[state.tool];
  }

  [[nodiscard]] State start(bool is_in_reasoning) const;
  [[nodiscard]] State start_reading() const;

  // False if the byte may not come next. The state must then be discarded.
  [[nodiscard]] bool step(State& state, char byte, Effect& effect) const;
  [[nodiscard]] bool may_end(const State& state) const;
  [[nodiscard]] Outcomes outcomes(const State& state) const;

  // Whether the bytes that are not settled can only be a marker or a call.
  [[nodiscard]] bool is_committed(const State& state) const;
  // Whether they may become one that is allowed.
  [[nodiscard]] bool is_viable(const State& state) const;
  [[nodiscard]] bool is_in_call(const State& state) const;

  // Goes on with the answer, in which nothing is under way.
  void enter_answer(State& state) const;
  // From here on, only markup and the end may come.
  static void close_answer(State& state);
  static void spend_budget(State& state);

 private:
  // The starts of one phase, with each tool's name filled in.
  struct Choices {
    struct Choice {
      const Start* start;
      std::uint32_t tool;
      std::size_t opener_size;
    };

    Phrases phrases;
    std::vector<Choice> by_id;
  };

  [[nodiscard]] Choices choices_of(const std::vector<Start>& starts) const;
  [[nodiscard]] const Choices& choices(const State& state) const {
    return state.phase == Phase::after_call ? after_call_ : starts_;
  }
  [[nodiscard]] bool allows(const State& state, const Choices::Choice& choice) const;
  [[nodiscard]] bool is_only_call(const State& state) const;

  bool step_start(State& state, char byte, Effect& effect) const;
  bool step_space(State& state, char byte, Effect& effect) const;
  bool step_after_call(State& state, char byte, Effect& effect) const;
  bool search_answer(State& state, std::string_view bytes, Effect& effect) const;
  bool step_reasoning(State& state, char byte, Effect& effect) const;
  bool step_arguments(State& state, char byte, Effect& effect) const;
  bool step_tail(State& state, char byte, Effect& effect) const;
  bool settle(State& state, Effect& effect) const;
  bool begin(State& state, Effect& effect) const;
  void end_call(State& state, Effect& effect) const;

  std::shared_ptr<const MarkedFormat> format_;
  ReplyPolicy policy_;
  std::vector<std::string> names_;
  std::vector<bool> is_allowed_;  // By tool.
  Choices starts_;
  Choices after_call_;
  decoding::MarkerSet openers_;  // Of the starts that may follow text.
  decoding::MarkerSet reasoning_close_;
  Phrases tail_;
  std::optional<LiteralTranslator> literal_;
  std::optional<TaggedTranslator> tagged_;
};

}  // namespace nextok::chat
