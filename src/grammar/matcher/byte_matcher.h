#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/matcher/segment_split.h"
#include "grammar/matcher/segmenter.h"
#include "grammar/matcher/token_tables.h"
#include "grammar/parser/parser.h"

namespace nextok::grammar {

// Where a reply stands.
struct MatchState {
  Segmenter::State segment = 0;
  std::uint32_t root = kNone;  // None in free text, and before the first byte.
  Parser::State parser = {};
  // Bytes still to skip because they are not the reply's own text, as in ReplySoFar.
  bool drops_space = false;
  std::size_t replayed = 0;
};

// Matches the bytes of one reply: the segmenter says which root a byte is under, and the parser
// whether that root allows it. With no segmenter, all of the reply is under root 0.
//
// As with the parser, only the newest state may be passed. Only step() leaves the parser grown.
// Each call throws InputError if the grammar is too ambiguous to follow.
class ByteMatcher {
 public:
  ByteMatcher(const Program& program, const Lexer* gbnf, std::shared_ptr<Segmenter> segmenter)
      : parser_(program, gbnf), segmenter_(std::move(segmenter)) {}

  Parser& parser() { return parser_; }
  [[nodiscard]] const Parser& parser() const { return parser_; }
  // The root that was last worked on, which an error is about.
  [[nodiscard]] std::uint32_t last_root() const { return last_root_; }

  MatchState start(const ReplySoFar& reply);
  // False if the bytes may not come next. The state must then be discarded.
  bool step(MatchState& state, char byte);
  bool step(MatchState& state, std::string_view bytes);
  bool may_end(const MatchState& state);
  // Call it once a token's bytes are taken. `counted` is as for Segmenter::after_token().
  void end_token(const MatchState& before, MatchState& after, std::size_t& counted);
  [[nodiscard]] bool is_in_call(const MatchState& state) const {
    return segmenter_ && segmenter_->is_in_call(state.segment);
  }

  // Up to so many bytes that must come next. It steps the state past them.
  std::string take_forced(MatchState& state, std::size_t limit);

  // Adds to a mask the tokens with text that may come next.
  void allow_tokens(const MatchState& state, const TokenTables& tables,
                    std::span<std::uint32_t> mask);
  // Whether any token below a node of the trie may come, if the state is after that node's bytes.
  bool allows_any(const MatchState& state, const TokenTrie& trie, const TokenTrie::Node& node);

 private:
  using Role = Segmenter::Role;

  Segmenter::Transition transition(Segmenter::State from, char byte) {
    return segmenter_ ? segmenter_->step(from, byte) : Segmenter::Transition{Role::constrained};
  }
  Parser::State parser_under(const MatchState& state, std::uint32_t root);
  Parser::State take(Parser::State state, std::string_view text);
  Parser::State take(Parser::State state, const Segmenter::Translation& translation);
  bool has_matched(const MatchState& state, std::uint32_t root);
  bool is_for_parser(const MatchState& state, char byte);
  ByteSet next_bytes(MatchState& state);
  template <class Visit>
  bool walk(MatchState state, const TokenTrie& trie, const TokenTrie::Node& node,
            const Visit& visit);
  void allow_by_split(const MatchState& state, const SegmentSplit& split, const TokenTables& tables,
                      std::span<std::uint32_t> mask);

  Parser parser_;
  std::shared_ptr<Segmenter> segmenter_;
  std::map<Segmenter::State, SegmentSplit> splits_;
  std::uint32_t last_root_ = 0;
};

}  // namespace nextok::grammar
