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
    if (region == Region::reasoning || roots_.may_reason) {
      return intern({.phase = region == Region::reasoning ? Phase::reasoning : Phase::start});
    }
    return roots_.is_json ? intern({.phase = Phase::text}) : kVerbatim;
  }

  Transition end(State from) override {
    if (from == kVerbatim) {
      return {Role::constrained, kVerbatim, *roots_.answer};
    }
    const ReplyState& state = states_[from];
    if (!roots_.answer ||
        (state.has_called && state.phase == Phase::text && state.call_matched == 0)) {
      return {.role = Role::free};
    }
    const bool answers = is_visible(state) && !state.has_called;
    return {.role = answers ? Role::constrained : Role::rejected, .root = *roots_.answer};
  }

 private:
  using ReplyState = ReplyAutomaton::State;
  using Phase = ReplyAutomaton::Phase;

  // After a raw prompt, a grammar that is not JSON says all, markers included.
  static constexpr State kVerbatim = 0;
  // Line breaks that separate the answer from the reasoning, or one call from the next.
  static constexpr std::uint8_t kMaxBreaks = 2;

  Transition find_step(State from, char byte) override {
    if (from == kVerbatim) {
      return end(from);
    }
    const ReplyState before = states_[from];
    ReplyState after = before;
    if (!automaton_->step(after, byte)) {
      return {};
    }
    if (before.phase == Phase::arguments ||
        (after.phase == Phase::arguments &&
         automaton_->format().call_format->arguments->starts_in_head)) {
      const std::optional<std::uint32_t> root = roots_.tools.at(after.tool);
      if (!root) {
        return {Role::free, intern(after)};
      }
      // To the grammar NUL is the delimiter, so a real one must not reach it.
      return {byte == '\0' ? Role::rejected : Role::constrained, intern(after), *root,
              before.arguments.in_unquoted_value && !after.arguments.in_unquoted_value};
    }
    const Role role = roots_.answer ? role_in_answer(before, after, byte) : Role::free;
    return {role, intern(after), roots_.answer.value_or(0)};
  }

  // Not inside reasoning or a call, as far as is known yet.
  static bool is_visible(const ReplyState& state) {
    return state.phase == Phase::start || state.phase == Phase::text ||
           state.phase == Phase::bare_head;
  }

  static bool take_break(ReplyState& state, char byte) {
    return byte == '\n' && !state.is_in_marker() && ++state.spaces <= kMaxBreaks;
  }

  Role role_in_answer(const ReplyState& before, ReplyState& after, char byte) const {
    if (!is_visible(before)) {
      return Role::free;
    }
    if (before.has_called) {
      // Only line breaks and more calls may follow a call.
      const bool opens =
          after.phase == Phase::head || after.call_matched == before.call_matched + 1;
      const bool is_allowed = (opens && automaton_->may_open_call(before)) ||
                              (before.call_matched == 0 && take_break(after, byte));
      return is_allowed ? Role::free : Role::rejected;
    }
    if (!is_visible(after)) {
      // An opener may come only before the answer. Inside it, the text after it would be free.
      const bool is_again = after.phase == Phase::reasoning && before.has_reasoned;
      return before.phase == Phase::start && !is_again ? Role::free : Role::rejected;
    }
    const bool may_call = automaton_->format().may_call();
    if (after.phase == Phase::start) {
      if (before.has_reasoned && take_break(after, byte)) {
        return Role::free;
      }
      // The byte may begin the answer or an opener.
      if ((after.reasoning_matched != 0 && !after.has_reasoned) ||
          (after.call_matched != 0 && may_call)) {
        return Role::tentative;
      }
      after.phase = Phase::text;
    }
    return after.phase == Phase::bare_head && may_call ? Role::tentative : Role::constrained;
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
