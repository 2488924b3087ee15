#include "decode/speculation/suffix_index.h"

#include <utility>

namespace nextok::decoding {

SuffixIndex::SuffixIndex() { nodes_.add({}); }

SuffixIndex::SuffixIndex(std::shared_ptr<const SuffixIndex> base)
    : base_(std::move(base)),
      nodes_{.base = &base_->nodes_.own, .inherited = static_cast<Index>(base_->nodes_.own.size())},
      edges_{.base = &base_->edges_.own, .inherited = static_cast<Index>(base_->edges_.own.size())},
      last_(base_->last_) {}

SuffixIndex::Match SuffixIndex::longest_match() const {
  if (last_ == kRoot) {
    return {};
  }
  const Node& suffix = nodes_[nodes_[last_].link];
  return {.length = suffix.length, .end = suffix.end};
}

void SuffixIndex::push(Token token) {
  const Index length = nodes_[last_].length + 1;
  const Index added = nodes_.add({.length = length, .end = length, .link = kRoot});
  Index from = last_;
  for (; from != kNone && find_edge(from, token) == kNone; from = nodes_[from].link) {
    add_edge(from, token, added);
  }
  if (from != kNone) {
    const Index suffix = node_for(from, token);
    nodes_.edit(added).link = suffix;
  }
  last_ = added;
}

// The slot that has this edge, or else the empty one that would take it.
std::size_t SuffixIndex::slot_of(Index from, Token token) const {
  const std::uint64_t key = std::uint64_t{from} << 20U ^ static_cast<std::uint32_t>(token);
  for (std::uint64_t hash = key * 0x9E3779B97F4A7C15U >> 32U;; ++hash) {
    const std::size_t slot = hash & (slots_.size() - 1);
    const Index at = slots_[slot];
    if (at == kNone || (edges_.own[at].from == from && edges_.own[at].token == token)) {
      return slot;
    }
  }
}

SuffixIndex::Index SuffixIndex::find_edge(Index from, Token token) const {
  if (const Index at = slots_[slot_of(from, token)]; at != kNone) {
    return edges_.inherited + at;
  }
  return from < nodes_.inherited ? base_->find_edge(from, token) : kNone;
}

void SuffixIndex::add_edge(Index from, Token token, Index to) {
  Index& first = nodes_.edit(from).first_edge;
  first = edges_.add({.from = from, .token = token, .to = to, .next = first});
  std::size_t placed = edges_.own.size() - 1;
  if (2 * edges_.own.size() > slots_.size()) {
    slots_.assign(2 * slots_.size(), kNone);
    placed = 0;
  }
  for (; placed < edges_.own.size(); ++placed) {
    slots_[slot_of(edges_.own[placed].from, edges_.own[placed].token)] = static_cast<Index>(placed);
  }
}

// Returns the node whose longest string is that of `from` plus the token. If there is none yet, it
// is cloned from the node that the edge leads to.
SuffixIndex::Index SuffixIndex::node_for(Index from, Token token) {
  const Index longer = edges_[find_edge(from, token)].to;
  const Node old = nodes_[longer];
  const Index length = nodes_[from].length + 1;
  if (old.length == length) {
    return longer;
  }
  const Index split = nodes_.add({.length = length, .end = old.end, .link = old.link});
  for (Index edge = old.first_edge; edge != kNone; edge = edges_[edge].next) {
    add_edge(split, edges_[edge].token, edges_[edge].to);
  }
  nodes_.edit(longer).link = split;
  for (; from != kNone; from = nodes_[from].link) {
    const Index edge = find_edge(from, token);
    if (edges_[edge].to != longer) {
      break;
    }
    edges_.edit(edge).to = split;
  }
  return split;
}

}  // namespace nextok::decoding
