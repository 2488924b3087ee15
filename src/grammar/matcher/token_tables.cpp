#include "grammar/matcher/token_tables.h"

#include <algorithm>
#include <utility>

namespace nextok::grammar {
namespace {

// On any vocabulary, a reply may walk all of it twice for each token.
constexpr std::size_t kStepsOfAWholeWalk = kStepsPerToken * 2 / 5;

TokenTrie trie_of(const Vocabulary& vocabulary) {
  std::vector<TokenTrie::Entry> entries;
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    const std::string_view text = vocabulary.text(token);
    if (!text.empty() && text.size() <= kMaxTokenBytes) {
      entries.emplace_back(text, token);
    }
  }
  return TokenTrie(std::move(entries));
}

// Whether a letter leads to a state that has other masks, as it does under a bound on the length.
bool moves_on(const Lexer& lexer, const LexState& state, std::size_t horizon) {
  LexState next = state;
  return !lexer.step_char(next, 'a') || lexer.key(next, horizon) != lexer.key(state, horizon);
}

class Scanner {
 public:
  Scanner(const Vocabulary& vocabulary, const TokenTrie& trie, const Lexer& lexer, const Text& text,
          Mask& inside)
      : vocabulary_(&vocabulary), trie_(&trie), lexer_(&lexer), text_(&text), inside_(inside) {}

  TokenTrie run(const LexState& state) {
    walk(trie_->root(), state, 0);
    sort_unique(exits_);
    return TokenTrie(std::move(exits_));
  }

  [[nodiscard]] std::size_t nodes() const { return nodes_; }

 private:
  void walk(const TokenTrie::Node& node, const LexState& state, std::size_t depth) {
    nodes_ += node.children;
    for (const TokenTrie::Node& child : trie_->children(node)) {
      // What follows a terminal that is finished already is the parser's to say.
      if (text_->follow.contains(child.byte) && depth != 0 && lexer_->is_accepting(state)) {
        for (const Token token : trie_->tokens_from(child)) {
          exits_.emplace_back(vocabulary_->text(token).substr(text_->is_compared ? 0 : depth),
                              token);
        }
      }
      if (LexState next = state; lexer_->step(next, child.byte)) {
        allow(trie_->tokens_at(child), inside_);
        if (child.children != 0) {
          walk(child, next, depth + 1);
        }
      }
    }
  }

  const Vocabulary* vocabulary_;
  const TokenTrie* trie_;
  const Lexer* lexer_;
  const Text* text_;
  std::span<std::uint32_t> inside_;
  std::vector<TokenTrie::Entry> exits_;
  std::size_t nodes_ = 0;
};

}  // namespace

TokenTables::TokenTables(Vocabulary vocabulary, TokenIndex::Encoder encoder)
    : vocabulary_(std::move(vocabulary)),
      encoder_(std::move(encoder)),
      trie_(trie_of(vocabulary_)),
      plain_(plain_chars(), vocabulary_, trie_),
      groups_(kMaxCachedMaskBytes / 2),
      scans_(kMaxCachedMaskBytes / 2) {
  for (Token token = 0; std::cmp_less(token, vocabulary_.size()); ++token) {
    const std::size_t size = vocabulary_.text(token).size();
    longest_ = std::max(longest_, std::min(size, kMaxTokenBytes));
    if (size == 0) {
      (vocabulary_.kind(token) == TokenKind::end ? end_tokens_ : textless_).push_back(token);
    }
  }
}

std::shared_ptr<const Scan> TokenTables::scan(const Lexer& lexer, const LexState& state,
                                              const Text& text, Allowance& allowance) const {
  std::size_t steps = 0;
  auto scan = scans_.get({lexer.key(state, longest_), text.follow, text.is_compared},
                         [&] { return make_scan(lexer, state, text, steps); });
  allowance.spend(steps);
  return scan;
}

Scan TokenTables::make_scan(const Lexer& lexer, const LexState& state, const Text& text,
                            std::size_t& steps) const {
  const auto scan_with = [&](Mask inside, const TokenTrie& trie) {
    Scanner scanner(vocabulary_, trie, lexer, text, inside);
    TokenTrie exits = scanner.run(state);
    steps += std::min(100 + scanner.nodes() / 4, kStepsOfAWholeWalk);
    return Scan{std::move(inside), std::move(exits)};
  };
  // A plain token cannot leave a string that has quotes, or a text that nothing follows.
  const bool keeps_plain =
      (text.lexer && text.lexer->quoting() != Quoting::none) || text.follow == ByteSet();
  if (keeps_plain && state.phase == LexState::Phase::inside && state.partial.missing == 0) {
    if (const std::optional<std::size_t> room = room_for(plain_chars(), lexer, state)) {
      return scan_with(plain_.up_to[*room], plain_.others);
    }
    // A group takes several walks to build. It pays where each token leads to a new state.
    const CharSet set = chars_like_letters(lexer, state);
    const std::optional<std::size_t> room =
        set.empty() ? std::nullopt : room_for(set, lexer, state);
    if (LexState next = state;
        room && lexer.step_char(next, 'a') && moves_on(lexer, next, longest_)) {
      const auto group = groups_.get(set, [&] {
        steps += kStepsOfAWholeWalk;
        return TokenGroup(set, vocabulary_, trie_);
      });
      return scan_with(group->up_to[*room], group->others);
    }
  }
  return scan_with(Mask(mask_size()), trie_);
}

}  // namespace nextok::grammar
