#include "grammar/matcher/byte_matcher.h"

#include <algorithm>
#include <utility>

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
    --state.replayed;
    return true;
  }
  const Segmenter::Transition next = transition(state.segment, byte);
  if (next.role == Role::rejected || next.role == Role::free) {
    state = {.segment = next.to};
    return next.role == Role::free;
  }
  state = {next.to, next.root,
           parser_.step(parser_under(state, next.root), next.is_delimiter ? '\0' : byte)};
  return !state.parser.items.empty() || next.role == Role::tentative;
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
  const Parser::Mark mark = parser_.mark();
  const bool is_accepting = parser_.expand(parser_under(state, end.root)).is_accepting;
  parser_.truncate(mark);
  return is_accepting;
}

// Has every constrained byte that may come next, other than a delimiter. It expands the state.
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
      const Segmenter::Transition next = transition(state.segment, byte);
      if (next.role == Role::free || next.role == Role::tentative) {
        return forced;
      }
      if (bytes.contains(byte) || next.is_delimiter || next.root != state.root) {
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
    if (!bytes.contains(child.byte)) {
      const Segmenter::Transition next = transition(state.segment, child.byte);
      if (next.role == Role::constrained && next.root == state.root && !next.is_delimiter) {
        continue;
      }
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
  if (split.root != kNone) {
    grammar::allow_tokens(parser_, parser_under(state, split.root), tables, parsed);
  }
  for (std::size_t word = 0; word < mask.size(); ++word) {
    mask[word] |= split.free[word] | (split.constrained[word] & parsed[word]);
  }
  const TokenTrie& trie = *split.trie;
  const auto allow_node = [&](const TokenTrie::Node& node) {
    allow(trie.tokens_at(node), mask);
    return false;
  };
  const Parser::Mark mark = parser_.mark();
  for (const auto& [path, node] : split.crossings) {
    if (MatchState next = state; step(next, path)) {
      allow_node(*node);
      walk(next, trie, *node, allow_node);
    }
    parser_.truncate(mark);
  }
}

}  // namespace nextok::grammar
