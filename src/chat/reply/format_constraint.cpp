#include "chat/reply/format_constraint.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

namespace nextok::chat {
namespace {

using State = ReplyAutomaton::State;
using Tokens = std::vector<Token>;

constexpr std::size_t kMaxKnownStates = 256;

class FormatConstraint final : public Constraint {
 public:
  FormatConstraint(std::shared_ptr<const ReplyAutomaton> automaton,
                   std::shared_ptr<const TokenIndex> index)
      : automaton_(std::move(automaton)),
        index_(std::move(index)),
        history_{{automaton_->start()}} {}

  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& allowed) override {
    const State& state = history_.back().state;
    if (automaton_->is_free(state)) {
      allowed.ban(tokens_for(state));
    } else {
      allowed.keep_only(tokens_for(state));
    }
  }

  // Token healing may force a token that was not allowed. That leaves the state as it was.
  void advance(Token token) override {
    Checkpoint checkpoint = history_.back();
    checkpoint.reasoning_tokens +=
        checkpoint.state.phase == ReplyAutomaton::Phase::reasoning ? 1 : 0;
    if (State next = checkpoint.state; take(next, token)) {
      checkpoint.state = next;
    }
    const std::optional<std::size_t>& budget = automaton_->format().reasoning_budget;
    checkpoint.state.budget_spent = budget && checkpoint.reasoning_tokens >= *budget;
    history_.push_back(checkpoint);
  }

  void rollback(std::size_t reply_size) override { history_.resize(reply_size + 1); }

 private:
  struct Checkpoint {
    State state;
    std::size_t reasoning_tokens = 0;
  };

  bool take(State& state, Token token) const {
    return std::ranges::all_of(index_->trie->vocabulary.text(token),
                               [&](char byte) { return automaton_->step(state, byte); });
  }

  // The tokens to ban in a free state, or to keep in any other. They are cached, since a reply
  // passes through few states.
  const Tokens& tokens_for(const State& state) {
    if (const auto found = known_.find(state); found != known_.end()) {
      return found->second;
    }
    if (known_.size() == kMaxKnownStates) {
      known_.clear();
    }
    const bool is_free = automaton_->is_free(state);
    Tokens tokens = is_free ? banned(state) : allowed(state);
    if (is_free != automaton_->may_end(state)) {
      tokens.insert(tokens.end(), index_->end_tokens.begin(), index_->end_tokens.end());
    }
    return known_[state] = std::move(tokens);
  }

  [[nodiscard]] Tokens banned(const State& state) const {
    Tokens tokens;
    for (const Token token : index_->edge_tokens) {
      if (State next = state; !take(next, token)) {
        tokens.push_back(token);
      }
    }
    return tokens;
  }

  // If a marker is a single token, the model was trained on that token. So tokens that spell only
  // part of it are left out, unless the model has already begun to spell it.
  [[nodiscard]] Tokens allowed(const State& state) const {
    Tokens tokens;
    collect(index_->trie->sorted, 0, state, tokens);
    if (!splits_marker(state)) {
      std::erase_if(tokens, [&](Token token) {
        State next = state;
        return take(next, token) && splits_marker(next);
      });
    }
    return tokens;
  }

  [[nodiscard]] bool splits_marker(const State& state) const {
    const auto& whole = index_->whole_markers;
    return state.is_in_marker() &&
           (state.reasoning_matched == 0 || whole.contains(automaton_->reasoning_marker(state))) &&
           (state.call_matched == 0 || whole.contains(automaton_->call_marker(state)));
  }

  // Collects the accepted tokens of a subtree: those that share their first `depth` bytes, which
  // lead to `state`.
  void collect(std::span<const grammar::TokenTrie::Entry> subtree, std::size_t depth,
               const State& state, Tokens& out) const {
    const auto bytes = [&](const auto& entry) {
      return index_->trie->vocabulary.bytes(entry.token);
    };
    for (; !subtree.empty() && bytes(subtree[0]).size() == depth; subtree = subtree.subspan(1)) {
      out.push_back(subtree[0].token);
    }
    while (!subtree.empty()) {
      const char byte = bytes(subtree[0])[depth];
      const auto end = std::ranges::partition_point(
          subtree, [&](const auto& entry) { return bytes(entry)[depth] == byte; });
      if (State next = state; automaton_->step(next, byte)) {
        collect({subtree.begin(), end}, depth + 1, next, out);
      }
      subtree = {end, subtree.end()};
    }
  }

  std::shared_ptr<const ReplyAutomaton> automaton_;
  std::shared_ptr<const TokenIndex> index_;
  std::vector<Checkpoint> history_;  // Before each token of the reply, and after the last.
  std::map<State, Tokens> known_;
};

}  // namespace

TokenIndex::TokenIndex(std::shared_ptr<const grammar::TokenTrie> given,
                       const RegionMarkers& markers)
    : trie(std::move(given)) {
  std::set<std::string_view> all_markers = {markers.reasoning_open, markers.reasoning_close};
  std::string edge_bytes;
  for (const CallFormat& format : call_formats()) {
    if (format.arguments != nullptr) {
      all_markers.insert({format.opener, format.closer});
      edge_bytes += format.arguments->edge_bytes;
    }
  }
  all_markers.erase("");
  for (const std::string_view marker : all_markers) {
    edge_bytes += marker.back();
  }
  const Vocabulary& vocabulary = trie->vocabulary;
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    const std::string_view text = vocabulary.text(token);
    if (vocabulary.kind(token) == TokenKind::end) {
      end_tokens.push_back(token);
    } else if (text.find_first_of(edge_bytes) != std::string_view::npos) {
      edge_tokens.push_back(token);
      if (all_markers.contains(text)) {
        whole_markers.emplace(text);
      }
    }
  }
}

std::shared_ptr<Constraint> make_format_constraint(std::shared_ptr<const ReplyAutomaton> automaton,
                                                   std::shared_ptr<const TokenIndex> index) {
  return std::make_shared<FormatConstraint>(std::move(automaton), std::move(index));
}

}  // namespace nextok::chat
