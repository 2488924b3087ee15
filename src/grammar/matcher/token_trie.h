#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "nextok/token.h"

namespace nextok::grammar {

// Tokens by their bytes, as a flat trie. A node's children stand side by side in the order of their
// bytes, and so do the tokens below it.
class TokenTrie {
 public:
  struct Node {
    std::uint32_t first_child = 0;
    std::uint32_t first_token = 0;
    std::uint32_t last_own = 0;  // The tokens that end here come first.
    std::uint32_t last_token = 0;
    std::uint16_t children = 0;
    char byte = 0;
  };

  using Entry = std::pair<std::string_view, Token>;

  TokenTrie() : TokenTrie(std::vector<Entry>()) {}
  explicit TokenTrie(std::vector<Entry> entries);

  [[nodiscard]] const Node& root() const { return nodes_[0]; }
  [[nodiscard]] std::span<const Node> children(const Node& node) const {
    return {nodes_.data() + node.first_child, node.children};
  }
  [[nodiscard]] std::span<const Token> tokens_at(const Node& node) const {
    return {tokens_.data() + node.first_token, tokens_.data() + node.last_own};
  }
  [[nodiscard]] std::span<const Token> tokens_from(const Node& node) const {
    return {tokens_.data() + node.first_token, tokens_.data() + node.last_token};
  }
  // Null if no token starts so.
  [[nodiscard]] const Node* find(std::string_view bytes) const;
  [[nodiscard]] std::size_t bytes() const {
    return nodes_.size() * sizeof(Node) + tokens_.size() * sizeof(Token);
  }

 private:
  void add_children(std::size_t parent, std::span<const Entry> sorted, std::size_t depth);

  std::vector<Node> nodes_;
  std::vector<Token> tokens_;
};

using Mask = std::vector<std::uint32_t>;

inline void allow(std::span<const Token> tokens, std::span<std::uint32_t> mask) {
  for (const Token token : tokens) {
    const auto id = static_cast<std::size_t>(token);
    mask[id / 32] |= 1U << (id % 32);
  }
}

inline void forbid(Token token, std::span<std::uint32_t> mask) {
  const auto id = static_cast<std::size_t>(token);
  mask[id / 32] &= ~(1U << (id % 32));
}

}  // namespace nextok::grammar
