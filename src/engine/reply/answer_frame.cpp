#include "engine/reply/answer_frame.h"

#include <map>
#include <utility>

namespace nextok::engine {
namespace {

class AnswerFrame final : public grammar::Frame {
 public:
  AnswerFrame(std::shared_ptr<const chat::ReplyGrammar> outline, ReplyParts parts)
      : outline_(std::move(outline)), parts_(std::move(parts)) {}

  State start(Region region) override {
    return number_of({.phase = region == Region::reasoning ? Phase::reasoning : Phase::lead});
  }

  Move step(State from, char byte) override {
    const Outer before = states_[from];
    Outer after = before;
    if (!outline_->step(after, byte)) {
      return {};
    }
    if (before.phase == Phase::json_arguments || after.phase == Phase::json_arguments) {
      const std::optional<std::uint32_t> part = parts_.tools.at(after.tool);
      return {part ? Role::inside : Role::outside, number_of(after), part.value_or(0)};
    }
    if (before.phase == Phase::xml_between || before.phase == Phase::xml_value) {
      const std::optional<std::uint32_t> part = parts_.tools.at(after.tool);
      if (!part) {
        return {Role::outside, number_of(after)};
      }
      const bool ends_value = before.phase == Phase::xml_value && after.phase != before.phase;
      return {byte == '\0' ? Role::refused : Role::inside, number_of(after), *part, ends_value};
    }
    const Role role = parts_.answer ? role_of(before, after, byte) : Role::outside;
    return {role, number_of(after), parts_.answer.value_or(0)};
  }

  Move end(State from) override {
    const Outer& state = states_[from];
    if (!parts_.answer || (state.called && state.phase == Phase::text && state.call == 0)) {
      return {.role = Role::outside};
    }
    const bool answers = is_at_top(state) && !state.called;
    return {.role = answers ? Role::inside : Role::refused, .part = *parts_.answer};
  }

 private:
  using Outer = chat::ReplyGrammar::State;
  using Phase = chat::ReplyGrammar::Phase;

  // Line breaks that set the answer apart from the reasoning, or one call from the next.
  static constexpr std::uint8_t kMostBreaks = 2;

  static bool is_at_top(const Outer& state) {
    return state.phase == Phase::lead || state.phase == Phase::text ||
           state.phase == Phase::bare_head;
  }

  static bool takes_break(Outer& state, char byte) {
    return byte == '\n' && state.think + state.call == 0 && ++state.spaces <= kMostBreaks;
  }

  Role role_of(const Outer& before, Outer& after, char byte) const {
    if (!is_at_top(before)) {
      return Role::outside;
    }
    const bool may_call = outline_->format().may_call();
    if (before.called) {
      const bool opens = after.phase == Phase::head || after.call == before.call + 1;
      const bool is_more = opens && outline_->format().parallel_calls &&
                           !chat::frame_of(outline_->format().tool_format).bare;
      return is_more || (before.call == 0 && takes_break(after, byte)) ? Role::outside
                                                                       : Role::refused;
    }
    if (!is_at_top(after)) {
      // A marker inside the answer would take the rest out of it.
      const bool is_again = after.phase == Phase::reasoning && before.reasoned;
      return before.phase == Phase::lead && !is_again ? Role::outside : Role::refused;
    }
    if (after.phase == Phase::lead) {
      if (before.reasoned && takes_break(after, byte)) {
        return Role::outside;
      }
      if ((after.think != 0 && !after.reasoned) || (after.call != 0 && may_call)) {
        return Role::unsure;
      }
      after.phase = Phase::text;
    }
    return after.phase == Phase::bare_head && may_call ? Role::unsure : Role::inside;
  }

  State number_of(const Outer& state) {
    const auto [found, is_new] = numbers_.try_emplace(state, static_cast<State>(states_.size()));
    if (is_new) {
      states_.push_back(state);
    }
    return found->second;
  }

  std::shared_ptr<const chat::ReplyGrammar> outline_;
  ReplyParts parts_;
  std::vector<Outer> states_;
  std::map<Outer, State> numbers_;
};

}  // namespace

std::unique_ptr<grammar::Frame> answer_frame(std::shared_ptr<const chat::ReplyGrammar> outline,
                                             ReplyParts parts) {
  return std::make_unique<AnswerFrame>(std::move(outline), std::move(parts));
}

}  // namespace nextok::engine
