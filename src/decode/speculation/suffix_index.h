#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "nextok/token.h"

namespace nextok::decoding {

// A suffix automaton (Blumer and others, 1985). It takes amortised constant steps for each token,
// and its last node's link is the longest suffix that also ends at an earlier place.
class SuffixIndex {
 public:
  struct Match {
    std::size_t length = 0;
    std::size_t end = 0;  // The position after its earlier occurrence.
  };

  SuffixIndex();
  // Extends `base`, which must come from the default constructor, and stores only what changes.
  explicit SuffixIndex(std::shared_ptr<const SuffixIndex> base);

  [[nodiscard]] std::size_t size() const { return nodes_[last_].length; }
  [[nodiscard]] Match longest_match() const;
  void push(Token token);

 private:
  using Index = std::uint32_t;
  static constexpr Index kRoot = 0;
  static constexpr Index kNone = ~Index{0};

  struct Node {
    Index length = 0;
    Index end = 0;
    Index link = kNone;
    Index first_edge = kNone;
  };

  struct Edge {
    Index from = 0;
    Token token = 0;
    Index to = 0;
    Index next = kNone;  // The next edge from the same node.
  };

  // A copy-on-write list: it starts with the items of `base`, and copies one only to change it.
  template <class Item>
  struct Overlay {
    [[nodiscard]] const Item& operator[](Index index) const {
      if (index >= inherited) {
        return own[index - inherited];
      }
      const auto found = changed.find(index);
      return found == changed.end() ? (*base)[index] : found->second;
    }

    Item& edit(Index index) {
      return index >= inherited ? own[index - inherited]
                                : changed.try_emplace(index, (*base)[index]).first->second;
    }

    Index add(Item item) {
      own.push_back(item);
      return inherited + static_cast<Index>(own.size() - 1);
    }

    const std::vector<Item>* base = nullptr;
    Index inherited = 0;
    std::unordered_map<Index, Item> changed = {};
    std::vector<Item> own = {};
  };

  [[nodiscard]] std::size_t slot_of(Index from, Token token) const;
  [[nodiscard]] Index find_edge(Index from, Token token) const;
  void add_edge(Index from, Token token, Index to);
  Index node_for(Index from, Token token);

  std::shared_ptr<const SuffixIndex> base_;
  Overlay<Node> nodes_;
  Overlay<Edge> edges_;
  // A hash table of positions in `edges_.own`, with open addressing. It is at most half full.
  std::vector<Index> slots_ = std::vector<Index>(16, kNone);
  Index last_ = kRoot;
};

}  // namespace nextok::decoding
