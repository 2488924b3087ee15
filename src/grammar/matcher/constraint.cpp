#include "grammar/matcher/constraint.h"

#include <algorithm>
#include <map>
#include <utility>

#include "grammar/matcher/llama_grammar.h"
#include "grammar/matcher/matcher.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxKnownMasks = 256;
// The whole mask is cheap if no more tokens than this start with an allowed byte.
constexpr std::size_t kFewTokens = 1024;

// The matcher prunes the vocabulary, and llama.cpp's grammar sampler confirms the tokens that are
// left. The matcher alone decides where llama.cpp cannot be asked: for a token that crosses the
// edge of a segment, and where the grammar is so ambiguous that llama.cpp would be slow.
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
      if (TokenMatch match = {state}; matcher_.step(match, static_cast<char>(byte))) {
        tokens += trie_->starts.at(byte + 1) - trie_->starts.at(byte);
      }
    }
    return tokens > kFewTokens;
  }

  void sift(const ReplySoFar& reply, std::vector<Token>& candidates) override {
    const MatcherState state = catch_up(reply);
    Matched matched;
    for (const Token token : candidates) {
      const std::string_view text = trie_->vocabulary.text(token);
      if (TokenMatch match = {state};
          text.empty() ? matcher_.may_end(state) : match_text(match, text)) {
        add(token, match, matched);
      }
    }
    std::vector<Token> allowed = confirm(std::move(matched));
    std::ranges::sort(allowed);
    std::erase_if(candidates,
                  [&](Token token) { return !std::ranges::binary_search(allowed, token); });
  }

  void rollback(std::size_t reply_size) override {
    if (reply_size + 1 < history_.size() || reply_size == 0) {
      history_.resize(reply_size == 0 ? 0 : reply_size + 1);
      llama_tokens_.resize(history_.empty() ? 0 : history_.back().llama_end);
    }
  }

 private:
  struct Checkpoint {
    MatcherState state;
    // If llama.cpp can follow the current segment, its text is this range of `llama_tokens_`.
    bool llama_follows = false;
    std::size_t llama_start = 0;
    std::size_t llama_end = 0;
  };

  // Tokens that the matcher has accepted.
  struct Matched {
    std::vector<Token> allowed;
    std::vector<Token> for_llama;  // Allowed if llama.cpp agrees.
  };

  bool match_text(TokenMatch& match, std::string_view text) {
    return std::ranges::all_of(text, [&](char byte) { return matcher_.step(match, byte); });
  }

  // Follows the tokens that have been picked since the last call.
  MatcherState catch_up(const ReplySoFar& reply) {
    matcher_.parser().set_budget(kMaxWorkPerPick);
    if (history_.empty()) {
      // The first call comes before any token. Its region is kept for use after a rollback to 0.
      first_region_ = reply.tokens.empty() ? reply.region : first_region_;
      history_.push_back({.state = {.segmenter = matcher_.segmenter().start(first_region_),
                                    .drops_space = reply.drops_space,
                                    .replayed = reply.replayed}});
    }
    while (history_.size() <= reply.tokens.size()) {
      history_.push_back(after(history_.back(), reply.tokens[history_.size() - 1]));
    }
    return history_.back().state;
  }

  Checkpoint after(Checkpoint checkpoint, Token token) {
    const std::string_view text = trie_->vocabulary.text(token);
    TokenMatch match = {checkpoint.state};
    if (!match_text(match, text)) {
      throw InputError("the reply has token " + std::to_string(token) +
                       ", which its grammar forbids");
    }
    checkpoint.state = match.state;
    checkpoint.llama_start = match.starts_segment ? llama_tokens_.size() : checkpoint.llama_start;
    checkpoint.llama_follows = (match.starts_segment || checkpoint.llama_follows) &&
                               match.state.root && match.is_cheap_for_llama() &&
                               match.state.parser != ParserStates::kDead;
    if (checkpoint.llama_follows && match.segment_bytes == text.size() && llama_reads(token)) {
      llama_tokens_.push_back(token);
    } else if (checkpoint.llama_follows) {
      for (const char byte : text.substr(text.size() - match.segment_bytes)) {
        llama_tokens_.push_back(trie_->byte_tokens.at(static_cast<std::uint8_t>(byte)));
        checkpoint.llama_follows = checkpoint.llama_follows && llama_tokens_.back() >= 0;
      }
    }
    checkpoint.llama_end = llama_tokens_.size();
    return checkpoint;
  }

  [[nodiscard]] bool llama_reads(Token token) const {
    const auto id = static_cast<std::size_t>(token);
    return id < trie_->llama_reads.size() && trie_->llama_reads[id];
  }

  void add(Token token, const TokenMatch& match, Matched& matched) const {
    const bool asks_llama = history_.back().llama_follows && llama_reads(token) &&
                            match.is_cheap_for_llama() && match.state.root &&
                            !match.starts_segment && !match.is_tentative;
    (asks_llama ? matched.for_llama : matched.allowed).push_back(token);
  }

  std::vector<Token> confirm(Matched matched) {
    if (!matched.for_llama.empty()) {
      const Checkpoint& checkpoint = history_.back();
      if (!llama_ || llama_root_ != checkpoint.state.root) {
        llama_.emplace(*trie_->llama, grammar_->gbnf(checkpoint.state.root.value()));
        llama_root_ = checkpoint.state.root;
      }
      llama_->filter(std::span(llama_tokens_).subspan(checkpoint.llama_start), matched.for_llama);
      matched.allowed.insert(matched.allowed.end(), matched.for_llama.begin(),
                             matched.for_llama.end());
    }
    return std::move(matched.allowed);
  }

  // Matches the tokens that have one first byte. `matches` holds the match after each byte of the
  // last token, so the next token resumes after the prefix that they share.
  void match_subtree(std::span<const TokenTrie::Entry> entries, std::vector<TokenMatch>& matches,
                     Matched& matched) {
    for (const auto [token, shared] : entries) {
      if (shared >= matches.size()) {
        continue;  // Its shared prefix holds a byte that was rejected.
      }
      matches.resize(std::max<std::size_t>(shared, 1) + 1);
      const std::string_view text = trie_->vocabulary.bytes(token);
      for (TokenMatch match = matches.back();
           matches.size() <= text.size() && matcher_.step(match, text[matches.size() - 1]);) {
        matches.push_back(match);
      }
      if (matches.size() > text.size()) {
        add(token, matches.back(), matched);
      }
    }
  }

  std::vector<std::uint32_t> mask_at(const MatcherState& state) {
    Matched matched;
    if (matcher_.may_end(state)) {
      matched.allowed = trie_->textless;
    }
    std::vector<TokenMatch> matches;
    for (std::size_t byte = 0; byte < 256; ++byte) {
      matches.assign(2, {state});
      const std::size_t first = trie_->starts.at(byte);
      const std::size_t count = trie_->starts.at(byte + 1) - first;
      if (count != 0 && matcher_.step(matches[1], static_cast<char>(byte))) {
        match_subtree(std::span(trie_->sorted).subspan(first, count), matches, matched);
      }
    }
    std::vector<std::uint32_t> mask(mask_words(trie_->vocabulary.size()));
    for (const Token token : confirm(std::move(matched))) {
      const auto id = static_cast<std::size_t>(token);
      mask[id / 32] |= 1U << (id % 32);
    }
    return mask;
  }

  std::shared_ptr<const CompiledGrammar> grammar_;
  std::shared_ptr<const TokenTrie> trie_;
  Matcher matcher_;
  Region first_region_ = Region::visible;
  std::vector<Checkpoint> history_;  // Before each token of the reply, and after the last.
  std::vector<Token> llama_tokens_;  // The segments, as tokens that llama.cpp can read.
  std::optional<LlamaGrammar> llama_;
  std::optional<std::uint32_t> llama_root_;
  std::map<MatcherState, std::vector<std::uint32_t>> masks_;
};

}  // namespace

std::shared_ptr<Constraint> make_constraint(std::shared_ptr<const CompiledGrammar> grammar,
                                            std::shared_ptr<const TokenTrie> trie,
                                            std::unique_ptr<Segmenter> segmenter) {
  return std::make_shared<GrammarConstraint>(std::move(grammar), std::move(trie),
                                             std::move(segmenter));
}

}  // namespace nextok::grammar
