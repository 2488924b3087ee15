#include "chat/reply/segmenter.h"

#include <map>
#include <utility>

namespace nextok::chat {
namespace {

// Runs the reply's automaton, and gives each byte a role from the states before and after it.
class ReplySegmenter final : public grammar::Segmenter {
 public:
  ReplySegmenter(std::shared_ptr<const ReplyAutomaton> automaton, ReplyRoots roots)
      : automaton_(std::move(automaton)), roots_(std::move(roots)) {}

  State start(Region region) override {
    const bool is_in_reasoning =
        region == Region::reasoning || automaton_->policy().starts_in_reasoning;
    ReplyState state = automaton_->start(is_in_reasoning);
    if (!is_in_reasoning && !roots_.may_reason) {
      if (!roots_.is_json) {
        return kVerbatim;
      }
      automaton_->enter_answer(state);
    }
    return intern(state);
  }

  Transition end(State from) override {
    if (from == kVerbatim) {
      return {Role::constrained, kVerbatim, roots_.answer.value()};
    }
    const ReplyState& state = states_[from];
    if (!automaton_->may_end(state) || (roots_.answer && state.phase == Phase::reasoning)) {
      return {.role = Role::rejected};
    }
    const bool answers = roots_.answer && state.may_answer;
    return {.role = answers ? Role::constrained : Role::free, .root = roots_.answer.value_or(0)};
  }

  State after_token(State from, State to, std::size_t& counted) override {
    const std::optional<std::size_t>& budget = automaton_->policy().reasoning_budget;
    if (!budget || states_[from].phase != Phase::reasoning || ++counted < *budget) {
      return to;
    }
    ReplyState state = states_[to];
    ReplyAutomaton::spend_budget(state);
    return intern(state);
  }

  [[nodiscard]] bool is_in_call(State state) const override {
    const ReplyState& own = states_[state];
    return automaton_->is_in_call(own) ||
           (own.phase == Phase::after_call && !automaton_->may_end(own));
  }

 private:
  using ReplyState = ReplyAutomaton::State;
  using Phase = ReplyAutomaton::Phase;

  // After a raw prompt, a grammar that is not JSON says all, markers included.
  static constexpr State kVerbatim = 0;

  Transition find_step(State from, char byte) override {
    if (from == kVerbatim) {
      return in_answer(Role::constrained, kVerbatim, byte);
    }
    const ReplyState before = states_[from];
    ReplyState after = before;
    const bool closes_answer = roots_.answer && before.phase == Phase::answer &&
                               byte == decoding::kMark && automaton_->format().has_markup;
    if (closes_answer) {
      ReplyAutomaton::close_answer(after);
    }
    ReplyAutomaton::Effect effect;
    if (!automaton_->step(after, byte, effect)) {
      return {};
    }
    if (closes_answer) {
      return {Role::closing, intern(after), *roots_.answer};
    }
    if (before.phase == Phase::arguments || effect.opens_call) {
      const bool follows_answer = roots_.answer && before.phase == Phase::answer;
      return follows_answer ? Transition() : in_arguments(before, after, byte, effect);
    }
    const Role role = roots_.answer ? role_in_answer(before, after, effect) : Role::free;
    const bool is_for_grammar = role == Role::constrained || role == Role::tentative;
    return is_for_grammar ? in_answer(role, intern(after), byte) : Transition{role, intern(after)};
  }

  Transition in_arguments(const ReplyState& before, const ReplyState& after, char byte,
                          ReplyAutomaton::Effect& effect) {
    const std::uint32_t tool = effect.opens_call ? after.tool : before.tool;
    Translation translation = {std::move(effect.arguments.json), automaton_->outcomes(after)};
    const bool is_same = translation == Translation{std::string(1, byte)};
    return {Role::constrained, intern(after), roots_.tools.at(tool),
            is_same ? nullptr : keep(std::move(translation)), effect.arguments.is_string_text};
  }

  // A grammar that is not JSON may spell a marker, and its token may then be used.
  Transition in_answer(Role role, State to, char byte) {
    const bool is_token = byte == decoding::kMark && !roots_.is_json;
    const std::vector<std::string>& tokens = automaton_->format().tokens;
    return {role, to, roots_.answer.value(),
            is_token && !tokens.empty() ? keep({"", tokens}) : nullptr};
  }

  [[nodiscard]] Role role_in_answer(const ReplyState& before, const ReplyState& after,
                                    const ReplyAutomaton::Effect& effect) const {
    if (before.phase == Phase::answer) {
      // After a marker inside the answer, the text would be free.
      return after.phase == Phase::answer && !effect.ends_marker ? Role::constrained
                                                                 : Role::rejected;
    }
    if (before.phase != Phase::start || !before.may_answer) {
      return Role::free;
    }
    if (effect.ends_marker || after.phase == Phase::start) {
      // With text before it, the marker has begun inside the answer.
      if (effect.text && (effect.ends_marker || !after.match.empty())) {
        return Role::rejected;
      }
      if (after.match.empty() || automaton_->is_committed(after)) {
        return Role::free;
      }
      return automaton_->is_viable(after) ? Role::tentative : Role::constrained;
    }
    return Role::constrained;
  }

  State intern(const ReplyState& state) {
    const auto [found, is_new] = ids_.try_emplace(state, static_cast<State>(states_.size()));
    if (is_new) {
      states_.push_back(state);
    }
    return found->second;
  }

  std::shared_ptr<const ReplyAutomaton> automaton_;
  ReplyRoots roots_;
  std::vector<ReplyState> states_ = {ReplyState()};
  std::map<ReplyState, State> ids_;
};

}  // namespace

std::unique_ptr<grammar::Segmenter> make_segmenter(std::shared_ptr<const ReplyAutomaton> automaton,
                                                   ReplyRoots roots) {
  return std::make_unique<ReplySegmenter>(std::move(automaton), std::move(roots));
}

}  // namespace nextok::chat
