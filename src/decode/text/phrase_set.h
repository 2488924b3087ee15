#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::decoding {

// Finds any of many phrases in a stream of bytes, by Aho and Corasick's method. The time for a byte
// does not grow with the number of phrases. The caller keeps the state, which starts as 0.
class PhraseSet {
 public:
  using State = std::uint32_t;

  // None may be empty.
  explicit PhraseSet(std::span<const std::string> phrases);

  [[nodiscard]] State next(State state, char byte) const;

  // The longest phrase that the stream ends with, or nothing.
  [[nodiscard]] std::string_view found(State state) const { return phrases_[nodes_[state].found]; }
  // How many of the stream's last bytes are the start of a phrase.
  [[nodiscard]] std::size_t pending(State state) const { return nodes_[state].depth; }
  [[nodiscard]] std::size_t longest() const { return nodes_.back().depth; }

 private:
  // A node of the phrases' trie. They are numbered by depth, so a node's children are adjacent.
  struct Node {
    State first_child = 0;
    State end_child = 0;
    State fallback = 0;  // The node of the longest proper suffix of this one's text.
    std::uint32_t depth = 0;
    std::uint32_t found = 0;  // An index into phrases_.
  };

  std::vector<std::string> phrases_;  // Sorted, after an empty one that stands for none.
  std::vector<Node> nodes_;
  std::string labels_;                     // The byte that leads to each node.
  std::array<State, 256> from_root_ = {};  // Most bytes of a text are looked up here.
};

}  // namespace nextok::decoding
