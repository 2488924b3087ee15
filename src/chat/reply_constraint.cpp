#include "chat/reply_constraint.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "chat/reply_grammar.h"

namespace nextok::chat {
namespace {

using State = ReplyGrammar::State;
using Tokens = std::vector<Token>;

constexpr std::size_t kMostKnownStates = 256;

class ReplyConstraint final : public Constraint {
 public:
  ReplyConstraint(std::shared_ptr<const ReplyGrammar> grammar,
                  std::shared_ptr<const TokenIndex> index)
      : grammar_(std::move(grammar)), index_(std::move(index)), places_{{grammar_->start()}} {}

  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& allowed) override {
    const State& state = places_.back().state;
    if (grammar_->is_free(state)) {
      allowed.ban(tokens_for(state));
    } else {
      allowed.keep_only(tokens_for(state));
    }
  }

  // A token that was not allowed, as healing may force, leaves the state as it was.
  void advance(Token token) override {
    Place place = places_.back();
    place.reasoning_tokens += place.state.phase == ReplyGrammar::Phase::reasoning ? 1 : 0;
    if (State next = place.state; take(next, token)) {
      place.state = next;
    }
    const std::optional<std::size_t>& budget = grammar_->format().reasoning_budget;
    place.state.spent = budget && place.reasoning_tokens >= *budget;
    places_.push_back(place);
  }

  void rollback(std::size_t reply_size) override { places_.resize(reply_size + 1); }

 private:
  struct Place {
    State state;
    std::size_t reasoning_tokens = 0;
  };

  bool take(State& state, Token token) const {
    return std::ranges::all_of(index_->vocabulary.text(token),
                               [&](char byte) { return grammar_->step(state, byte); });
  }

  // Those that are banned in a free state, or allowed in any other. A reply passes through few
  // states, and stays long in the free ones.
  const Tokens& tokens_for(const State& state) {
    if (const auto found = known_.find(state); found != known_.end()) {
      return found->second;
    }
    if (known_.size() == kMostKnownStates) {
      known_.clear();
    }
    const bool is_free = grammar_->is_free(state);
    Tokens tokens = is_free ? banned(state) : allowed(state);
    if (is_free != grammar_->may_end(state)) {
      tokens.insert(tokens.end(), index_->end_tokens.begin(), index_->end_tokens.end());
    }
    return known_[state] = std::move(tokens);
  }

  [[nodiscard]] Tokens banned(const State& state) const {
    Tokens tokens;
    for (const Token token : index_->suspects) {
      if (State next = state; !take(next, token)) {
        tokens.push_back(token);
      }
    }
    return tokens;
  }

  // A model knows a marker as the one token that it has for it, so it is not made to spell it out,
  // unless it has begun to.
  [[nodiscard]] Tokens allowed(const State& state) const {
    Tokens tokens;
    walk(index_->sorted, 0, state, tokens);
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
    return state.think + state.call != 0 &&
           (state.think == 0 || whole.contains(grammar_->think_marker(state))) &&
           (state.call == 0 || whole.contains(grammar_->call_marker(state)));
  }

  // `tokens` share their first `depth` bytes, which lead to `state`.
  void walk(std::span<const Token> tokens, std::size_t depth, const State& state,
            Tokens& out) const {
    const Vocabulary& vocabulary = index_->vocabulary;
    for (; !tokens.empty() && vocabulary.bytes(tokens[0]).size() == depth;
         tokens = tokens.subspan(1)) {
      out.push_back(tokens[0]);
    }
    while (!tokens.empty()) {
      const char byte = vocabulary.bytes(tokens[0])[depth];
      const auto end = std::ranges::partition_point(
          tokens, [&](Token token) { return vocabulary.bytes(token)[depth] == byte; });
      if (State next = state; grammar_->step(next, byte)) {
        walk({tokens.begin(), end}, depth + 1, next, out);
      }
      tokens = {end, tokens.end()};
    }
  }

  std::shared_ptr<const ReplyGrammar> grammar_;
  std::shared_ptr<const TokenIndex> index_;
  std::vector<Place> places_;  // Before each token of the reply, and after the last.
  std::map<State, Tokens> known_;
};

}  // namespace

TokenIndex::TokenIndex(Vocabulary given, const RegionMarkers& markers)
    : vocabulary(std::move(given)) {
  std::set<std::string_view> all_markers = {markers.reasoning_open, markers.reasoning_close};
  for (const ToolFormat format : {ToolFormat::hermes, ToolFormat::qwen_xml, ToolFormat::llama3}) {
    all_markers.insert({frame_of(format).opener, frame_of(format).closer});
  }
  all_markers.erase("");
  std::string watched = "{}]";
  for (const std::string_view marker : all_markers) {
    watched += marker.back();
  }
  std::vector<std::pair<std::string_view, Token>> texts;
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    const std::string_view text = vocabulary.text(token);
    if (vocabulary.kind(token) == TokenKind::end) {
      end_tokens.push_back(token);
    } else if (!text.empty()) {
      texts.emplace_back(text, token);
    }
    if (text.find_first_of(watched) != std::string_view::npos) {
      suspects.push_back(token);
      if (all_markers.contains(text)) {
        whole_markers.emplace(text);
      }
    }
  }
  std::ranges::sort(texts);
  for (const auto& text : texts) {
    sorted.push_back(text.second);
  }
}

bool needs_constraint(const ReplyFormat& format) {
  return format.tool_format != ToolFormat::none ||
         (format.reasoning_budget && !format.markers.reasoning_open.empty());
}

std::function<std::vector<std::shared_ptr<Constraint>>()> constraint_maker(
    std::shared_ptr<const ReplyFormat> format, std::shared_ptr<const TokenIndex> index) {
  return [grammar = std::make_shared<const ReplyGrammar>(std::move(format)),
          index = std::move(index)]() -> std::vector<std::shared_ptr<Constraint>> {
    return {std::make_shared<ReplyConstraint>(grammar, index)};
  };
}

}  // namespace nextok::chat
