#include "grammar/matcher/constraint.h"

#include <algorithm>
#include <map>
#include <utility>

#include "grammar/matcher/matcher.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxKnownMasks = 256;
// The whole mask is cheap if no more tokens than this start with an allowed byte.
constexpr std::size_t kFewTokens = 1024;

// Allows the tokens whose bytes the matcher accepts.
class GrammarConstraint final : public Constraint {
 public:
  GrammarConstraint(std::shared_ptr<const CompiledGrammar> grammar,
                    std::shared_ptr<const TokenTrie> trie, std::unique_ptr<Segmenter> segmenter)
      : grammar_(std::move(grammar)),
        trie_(std::move(trie)),
        matcher_(*grammar_, std::move(segmenter)) {}

  void restrict(const ReplySoFar& reply, AllowedTokens& allowed) override {
    const MatcherState state = catch_up(reply);
    auto found = masks_.find(state);
    if (found == masks_.end()) {
      if (masks_.size() == kMaxKnownMasks) {
        masks_.clear();
      }
      found = masks_.emplace(state, mask_at(state)).first;
    }
    allowed.intersect(found->second);
  }

  bool would_sift(const ReplySoFar& reply) override {
    const MatcherState state = catch_up(reply);
    if (masks_.contains(state)) {
      return false;
    }
    std::size_t tokens = 0;
    for (std::size_t byte = 0; byte < 256 && tokens <= kFewTokens; ++byte) {
      if (MatcherState next = state; matcher_.step(next, static_cast<char>(byte))) {
        tokens += trie_->starts.at(byte + 1) - trie_->starts.at(byte);
      }
    }
    return tokens > kFewTokens;
  }

  void sift(const ReplySoFar& reply, std::vector<Token>& candidates) override {
    const MatcherState state = catch_up(reply);
    std::erase_if(candidates, [&](Token token) {
      const std::string_view text = trie_->vocabulary.text(token);
      MatcherState next = state;
      return text.empty() ? !matcher_.may_end(state) : !match_text(next, text);
    });
  }

  void rollback(std::size_t reply_size) override {
    history_.resize(reply_size == 0 ? 0 : std::min(history_.size(), reply_size + 1));
  }

 private:
  using Mask = std::vector<std::uint32_t>;

  static void allow(Token token, Mask& mask) {
    const auto id = static_cast<std::size_t>(token);
    mask[id / 32] |= 1U << (id % 32);
  }

  bool match_text(MatcherState& state, std::string_view text) {
    return std::ranges::all_of(text, [&](char byte) { return matcher_.step(state, byte); });
  }

  // Follows the tokens that have been picked since the last call.
  MatcherState catch_up(const ReplySoFar& reply) {
    matcher_.parser().set_budget(kMaxWorkPerPick);
    if (history_.empty()) {
      // The first call comes before any token. Its region is kept for use after a rollback to 0.
      first_region_ = reply.tokens.empty() ? reply.region : first_region_;
      history_.push_back({.segmenter = matcher_.segmenter().start(first_region_),
                          .drops_space = reply.drops_space,
                          .replayed = reply.replayed});
    }
    while (history_.size() <= reply.tokens.size()) {
      history_.push_back(after(history_.back(), reply.tokens[history_.size() - 1]));
    }
    return history_.back();
  }

  MatcherState after(MatcherState state, Token token) {
    if (!match_text(state, trie_->vocabulary.text(token))) {
      throw InputError("the reply has token " + std::to_string(token) +
                       ", which its grammar forbids");
    }
    return state;
  }

  // Matches the tokens that have one first byte. `states` holds the state after each byte of the
  // last token, so the next token resumes after the prefix that they share.
  void match_subtree(std::span<const TokenTrie::Entry> entries, std::vector<MatcherState>& states,
                     Mask& mask) {
    for (const auto [token, shared] : entries) {
      if (shared >= states.size()) {
        continue;  // Its shared prefix holds a byte that was rejected.
      }
      states.resize(std::max<std::size_t>(shared, 1) + 1);
      const std::string_view text = trie_->vocabulary.bytes(token);
      for (MatcherState state = states.back();
           states.size() <= text.size() && matcher_.step(state, text[states.size() - 1]);) {
        states.push_back(state);
      }
      if (states.size() > text.size()) {
        allow(token, mask);
      }
    }
  }

  Mask mask_at(const MatcherState& state) {
    Mask mask(mask_words(trie_->vocabulary.size()));
    if (matcher_.may_end(state)) {
      for (const Token token : trie_->textless) {
        allow(token, mask);
      }
    }
    std::vector<MatcherState> states;
    for (std::size_t byte = 0; byte < 256; ++byte) {
      states.assign(2, state);
      const std::size_t first = trie_->starts.at(byte);
      const std::size_t count = trie_->starts.at(byte + 1) - first;
      if (count != 0 && matcher_.step(states[1], static_cast<char>(byte))) {
        match_subtree(std::span(trie_->sorted).subspan(first, count), states, mask);
      }
    }
    return mask;
  }

  std::shared_ptr<const CompiledGrammar> grammar_;
  std::shared_ptr<const TokenTrie> trie_;
  Matcher matcher_;
  Region first_region_ = Region::visible;
  std::vector<MatcherState> history_;  // Before each token of the reply, and after the last.
  std::map<MatcherState, Mask> masks_;
};

}  // namespace

std::shared_ptr<Constraint> make_constraint(std::shared_ptr<const CompiledGrammar> grammar,
                                            std::shared_ptr<const TokenTrie> trie,
                                            std::unique_ptr<Segmenter> segmenter) {
  return std::make_shared<GrammarConstraint>(std::move(grammar), std::move(trie),
                                             std::move(segmenter));
}

}  // namespace nextok::grammar
