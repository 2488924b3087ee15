#include "grammar/matcher/token_trie.h"

namespace nextok::grammar {

TokenTrie::TokenTrie(std::vector<Entry> entries) {
  if (!std::ranges::is_sorted(entries)) {
    std::ranges::sort(entries);
  }
  tokens_.reserve(entries.size());
  for (const Entry& entry : entries) {
    tokens_.push_back(entry.second);
  }
  nodes_.push_back({.last_token = static_cast<std::uint32_t>(entries.size())});
  add_children(0, entries, 0);
}

void TokenTrie::add_children(std::size_t parent, std::span<const Entry> sorted, std::size_t depth) {
  std::uint32_t at = nodes_[parent].first_token;
  const std::uint32_t last = nodes_[parent].last_token;
  while (at < last && sorted[at].first.size() == depth) {
    ++at;
  }
  const std::size_t first_child = nodes_.size();
  nodes_[parent].last_own = at;
  nodes_[parent].first_child = static_cast<std::uint32_t>(first_child);
  while (at < last) {
    Node child = {.first_token = at, .byte = sorted[at].first[depth]};
    while (at < last && sorted[at].first[depth] == child.byte) {
      ++at;
    }
    child.last_token = at;
    nodes_.push_back(child);
    ++nodes_[parent].children;
  }
  for (std::size_t index = 0; index < nodes_[parent].children; ++index) {
    add_children(first_child + index, sorted, depth + 1);
  }
}

const TokenTrie::Node* TokenTrie::find(std::string_view bytes) const {
  const Node* node = &root();
  for (const char byte : bytes) {
    const std::span<const Node> below = children(*node);
    const auto found = std::ranges::find(below, byte, &Node::byte);
    if (found == below.end()) {
      return nullptr;
    }
    node = &*found;
  }
  return node;
}

}  // namespace nextok::grammar
