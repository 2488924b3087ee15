#include "chat/reply/format_constraint.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "grammar/matcher/token_tables.h"

namespace nextok::chat {
namespace {

using State = ReplyAutomaton::State;
using Tokens = std::vector<Token>;

constexpr std::size_t kMaxKnownStates = 256;

class FormatConstraint final : public Constraint {
 public:
  FormatConstraint(std::shared_ptr<const ReplyAutomaton> automaton,
                   std::shared_ptr<const MarkerIndex> index)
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
    return std::ranges::all_of(index_->tokens.vocabulary().text(token),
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
      std::ranges::copy(tables_of(index_->tokens).end_tokens(), std::back_inserter(tokens));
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
    collect(tables_of(index_->tokens).trie().root(), state, tokens);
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

  // Collects the accepted tokens below a node, whose bytes lead to `state`.
  void collect(const grammar::TokenTrie::Node& node, const State& state, Tokens& out) const {
    const grammar::TokenTrie& trie = tables_of(index_->tokens).trie();
    for (const grammar::TokenTrie::Node& child : trie.children(node)) {
      if (State next = state; automaton_->step(next, child.byte)) {
        std::ranges::copy(trie.tokens_at(child), std::back_inserter(out));
        collect(child, next, out);
      }
    }
  }

  std::shared_ptr<const ReplyAutomaton> automaton_;
  std::shared_ptr<const MarkerIndex> index_;
  std::vector<Checkpoint> history_;  // Before each token of the reply, and after the last.
  std::map<State, Tokens> known_;
};

}  // namespace

MarkerIndex::MarkerIndex(TokenIndex given, const RegionMarkers& markers)
    : tokens(std::move(given)) {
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
  const Vocabulary& vocabulary = tokens.vocabulary();
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    const std::string_view text = vocabulary.text(token);
    if (text.find_first_of(edge_bytes) != std::string_view::npos) {
      edge_tokens.push_back(token);
      if (all_markers.contains(text)) {
        whole_markers.emplace(text);
      }
    }
  }
}

std::shared_ptr<Constraint> make_format_constraint(std::shared_ptr<const ReplyAutomaton> automaton,
                                                   std::shared_ptr<const MarkerIndex> index) {
  return std::make_shared<FormatConstraint>(std::move(automaton), std::move(index));
}

}  // namespace nextok::chat
