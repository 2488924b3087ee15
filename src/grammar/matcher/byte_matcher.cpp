#include "grammar/matcher/byte_matcher.h"

#include <algorithm>
#include <utility>

#include "decode/text/marker_set.h"
#include "grammar/matcher/parser_masks.h"

namespace nextok::grammar {
namespace {

// A mask with more tokens than this is quicker to make from a SegmentSplit than by a plain walk.
constexpr std::size_t kMaxWalkedNodes = 1500;
constexpr std::size_t kMaxSplits = 64;

}  // namespace

MatchState ByteMatcher::start(const ReplySoFar& reply) {
  return {.segment = segmenter_ ? segmenter_->start(reply.region) : 0,
          .drops_space = reply.drops_space,
          .replayed = reply.replayed};
}

Parser::State ByteMatcher::parser_under(const MatchState& state, std::uint32_t root) {
  last_root_ = root;
  return state.root == root ? state.parser : parser_.start(root);
}

bool ByteMatcher::step(MatchState& state, char byte) {
  if (std::exchange(state.drops_space, false) && byte == ' ') {
    return true;
  }
  if (state.replayed != 0) {
    state.replayed -= byte == decoding::kMark && segmenter_ ? 0 : 1;
    return true;
  }
  const Segmenter::Transition next = transition(state.segment, byte);
  if (next.role != Role::constrained && next.role != Role::tentative) {
    const bool is_allowed =
        next.role == Role::free || (next.role == Role::closing && has_matched(state, next.root));
    state = {.segment = next.to};
    return is_allowed;
  }
  const Parser::State from = parser_under(state, next.root);
  state = {next.to, next.root,
           next.translation == nullptr ? parser_.step(from, byte) : take(from, *next.translation)};
  return !state.parser.items.empty() || next.role == Role::tentative;
}

Parser::State ByteMatcher::take(Parser::State state, std::string_view text) {
  for (const auto* byte = text.begin(); byte != text.end() && !state.items.empty(); ++byte) {
    state = parser_.step(state, *byte);
  }
  return state;
}

Parser::State ByteMatcher::take(Parser::State state, const Segmenter::Translation& translation) {
  state = take(state, translation.text);
  const Parser::Mark mark = parser_.mark();
  const auto is_possible = [&](const std::string& outcome) {
    const bool is_allowed = !take(state, outcome).items.empty();
    parser_.truncate(mark);
    return is_allowed;
  };
  return translation.outcomes.empty() || std::ranges::any_of(translation.outcomes, is_possible)
             ? state
             : Parser::State();
}

bool ByteMatcher::step(MatchState& state, std::string_view bytes) {
  return std::ranges::all_of(bytes, [&](char byte) { return step(state, byte); });
}

bool ByteMatcher::may_end(const MatchState& state) {
  const Segmenter::Transition end =
      segmenter_ ? segmenter_->end(state.segment) : Segmenter::Transition{Role::constrained};
  if (end.role == Role::rejected || end.role == Role::free) {
    return end.role == Role::free;
  }
  return has_matched(state, end.root);
}

bool ByteMatcher::has_matched(const MatchState& state, std::uint32_t root) {
  const Parser::Mark mark = parser_.mark();
  const bool is_accepting = parser_.expand(parser_under(state, root)).is_accepting;
  parser_.truncate(mark);
  return is_accepting;
}

void ByteMatcher::end_token(const MatchState& before, MatchState& after, std::size_t& counted) {
  if (segmenter_) {
    after.segment = segmenter_->after_token(before.segment, after.segment, counted);
  }
}

// Whether the parser's own next_bytes() tell if this byte may come.
bool ByteMatcher::is_for_parser(const MatchState& state, char byte) {
  const Segmenter::Transition next = transition(state.segment, byte);
  return next.role == Role::constrained && next.root == state.root && next.translation == nullptr;
}

// Has every byte that the parser may be given next. It expands the state.
ByteSet ByteMatcher::next_bytes(MatchState& state) {
  if (state.root == kNone) {
    return ByteSet::all();
  }
  state.parser = parser_.expand(state.parser);
  return parser_.next_bytes(state.parser);
}

std::string ByteMatcher::take_forced(MatchState& state, std::size_t limit) {
  std::string forced;
  while (forced.size() < limit && state.replayed == 0) {
    state.drops_space = false;  // That space is no part of the text, so it is no alternative.
    const ByteSet bytes = next_bytes(state);
    const Parser::Mark mark = parser_.mark();
    std::string allowed;
    for (unsigned tried = 0; tried < 256 && allowed.size() < 2; ++tried) {
      const auto byte = static_cast<char>(tried + ' ');
      if (bytes.contains(byte) || !is_for_parser(state, byte)) {
        MatchState after = state;
        allowed.append(step(after, byte) ? 1 : 0, byte);
        parser_.truncate(mark);
      }
    }
    if (allowed.size() != 1 || may_end(state)) {
      break;
    }
    forced += allowed;
    step(state, allowed);
  }
  return forced;
}

// Visits each node below this one whose bytes may come, until `visit` returns true.
template <class Visit>
bool ByteMatcher::walk(MatchState state, const TokenTrie& trie, const TokenTrie::Node& node,
                       const Visit& visit) {
  if (node.children == 0) {
    return false;
  }
  const ByteSet bytes = next_bytes(state);
  const Parser::Mark mark = parser_.mark();
  for (const TokenTrie::Node& child : trie.children(node)) {
    if (!bytes.contains(child.byte) && is_for_parser(state, child.byte)) {
      continue;
    }
    MatchState next = state;
    const bool is_done = step(next, child.byte) && (visit(child) || walk(next, trie, child, visit));
    parser_.truncate(mark);
    if (is_done) {
      return true;
    }
  }
  return false;
}

bool ByteMatcher::allows_any(const MatchState& state, const TokenTrie& trie,
                             const TokenTrie::Node& node) {
  const Parser::Mark mark = parser_.mark();
  const bool found = walk(state, trie, node, [&](const TokenTrie::Node& each) {
    return !trie.tokens_at(each).empty();
  });
  parser_.truncate(mark);
  return found;
}

void ByteMatcher::allow_tokens(const MatchState& state, const TokenTables& tables,
                               std::span<std::uint32_t> mask) {
  const TokenTrie& trie = tables.trie();
  const Parser::Mark mark = parser_.mark();
  const auto walk_up_to = [&](std::size_t nodes) {
    return !walk(state, trie, trie.root(), [&](const TokenTrie::Node& node) {
      allow(trie.tokens_at(node), mask);
      return --nodes == 0;
    });
  };
  if (state.drops_space || state.replayed != 0) {
    parser_.values().allowance().steps += 8 * tables.vocabulary().size();  // It may try them all.
    walk_up_to(SIZE_MAX);
  } else if (!segmenter_) {
    grammar::allow_tokens(parser_, parser_under(state, 0), tables, mask);
  } else if (splits_.contains(state.segment) || !walk_up_to(kMaxWalkedNodes)) {
    if (splits_.size() == kMaxSplits) {
      splits_.clear();
    }
    const auto split = splits_.try_emplace(state.segment, *segmenter_, state.segment, tables).first;
    allow_by_split(state, split->second, tables, mask);
  }
  parser_.truncate(mark);
}

void ByteMatcher::allow_by_split(const MatchState& state, const SegmentSplit& split,
                                 const TokenTables& tables, std::span<std::uint32_t> mask) {
  Mask parsed(mask.size());
  bool takes_any_text = false;
  if (split.root != kNone) {
    const Parser::Mark start = parser_.mark();
    const Parser::State led = take(parser_under(state, split.root), split.lead);
    grammar::allow_tokens(parser_, led, tables, parsed);
    takes_any_text = parser_.takes_any_text(led);
    parser_.truncate(start);
  }
  for (std::size_t word = 0; word < mask.size(); ++word) {
    mask[word] |= split.free[word] | (split.constrained[word] & parsed[word]) |
                  (takes_any_text ? split.string_text[word] : 0);
  }
  const TokenTrie& trie = *split.trie;
  const auto allow_node = [&](const TokenTrie::Node& node) {
    allow(trie.tokens_at(node), mask);
    return false;
  };
  const Parser::Mark mark = parser_.mark();
  for (const auto& [path, node] : takes_any_text ? split.crossings_of_any_text : split.crossings) {
    if (MatchState next = state; step(next, path)) {
      allow_node(*node);
      walk(next, trie, *node, allow_node);
    }
    parser_.truncate(mark);
  }
}

}  // namespace nextok::grammar
