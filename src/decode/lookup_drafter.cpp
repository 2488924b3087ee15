#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "nextok/decode/drafter.h"
#include "nextok/error.h"

namespace nextok {
namespace {

// A suffix automaton (Blumer and others, 1985). It takes amortised constant steps for each token,
// and its last node's link is the longest suffix that also ends at an earlier place.
class SuffixIndex {
 public:
  struct Match {
    std::size_t length = 0;
    std::size_t end = 0;  // The position after its earlier occurrence.
  };

  [[nodiscard]] std::size_t size() const { return nodes_[last_].length; }

  [[nodiscard]] Match longest_match() const {
    if (last_ == kRoot) {
      return {};
    }
    const Node& suffix = nodes_[nodes_[last_].link];
    return {.length = suffix.length, .end = suffix.end};
  }

  void push(Token token) {
    const Index added = add({.length = size() + 1, .end = size() + 1, .link = kRoot});
    Index from = last_;
    while (from != kNone && nodes_[from].next.try_emplace(token, added).second) {
      from = nodes_[from].link;
    }
    if (from != kNone) {
      const Index suffix = node_for(from, token);
      nodes_[added].link = suffix;
    }
    last_ = added;
  }

 private:
  using Index = std::uint32_t;
  static constexpr Index kRoot = 0;
  static constexpr Index kNone = ~Index{0};

  struct Node {
    std::size_t length = 0;
    std::size_t end = 0;
    Index link = kNone;
    std::map<Token, Index> next = {};
  };

  Index add(Node node) {
    nodes_.push_back(std::move(node));
    return static_cast<Index>(nodes_.size() - 1);
  }

  // The node whose longest string is that of `from` and the token, split from a longer one if need
  // be.
  Index node_for(Index from, Token token) {
    const Index longer = nodes_[from].next.at(token);
    if (nodes_[longer].length == nodes_[from].length + 1) {
      return longer;
    }
    const Index split = add(nodes_[longer]);
    nodes_[split].length = nodes_[from].length + 1;
    nodes_[longer].link = split;
    for (; from != kNone && nodes_[from].next.at(token) == longer; from = nodes_[from].link) {
      nodes_[from].next[token] = split;
    }
    return split;
  }

  std::vector<Node> nodes_ = {Node{}};
  Index last_ = kRoot;
};

class LookupDrafter final : public Drafter {
 public:
  void start() override { index_ = {}; }

  void draft(DraftWindow& window) override {
    if (window.tokens().size() < index_.size()) {
      throw InputError("a lookup drafter serves one generation at a time, and this one has two");
    }
    for (const Token token : window.tokens().subspan(index_.size())) {
      index_.push(token);
    }
    const auto [length, end] = index_.longest_match();
    // The copy may run into the drafts themselves, which continues a short cycle.
    for (std::size_t i = 0; length > 0 && window.wants_more(); ++i) {
      window.offer(window.tokens()[end + i], length + i);
    }
  }

 private:
  SuffixIndex index_;
};

}  // namespace

std::shared_ptr<Drafter> lookup_drafter() { return std::make_shared<LookupDrafter>(); }

}  // namespace nextok
