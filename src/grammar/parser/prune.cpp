#include <algorithm>
#include <map>
#include <ranges>

#include "grammar/parser/program.h"

namespace nextok::grammar {
namespace {

// Finds the nodes that have a finite text. It starts from none, so endless recursion has none.
class Pruner {
 public:
  Pruner(Program& program, NodeId first, Budget& budget)
      : program_(&program), first_(first), budget_(&budget), live_(program.nodes.size() - first) {}

  void run() {
    for (bool changed = true; std::exchange(changed, false);) {
      // A node's parts are mostly added after it.
      for (std::size_t index = live_.size(); index-- > 0;) {
        if (!live_[index] && std::visit([this](const auto& node) { return this->has_text(node); },
                                        program_->nodes[first_ + index])) {
          live_[index] = changed = true;
        }
      }
    }
    for (ProgramNode& each : std::views::drop(program_->nodes, first_)) {
      std::visit([this](auto& node) { this->trim(node); }, each);
    }
  }

  [[nodiscard]] bool is_live(NodeId node) const { return node != kNone && live_[node - first_]; }

 private:
  static bool has_text(const Words& node) { return !node.words.empty(); }
  static bool has_text(const Text& node) { return !node.lexer || !node.lexer->is_empty(); }

  bool has_text(const Choice& node) {
    budget_->spend(1 + node.nodes.size() / 8);
    return std::ranges::any_of(node.nodes, [this](NodeId each) { return is_live(each); });
  }

  bool has_text(const Array& node) {
    return !node.count.is_empty() && finishing_positions(node)[0] &&
           std::ranges::all_of(node.supplies, [this](auto each) { return is_live(each.value); });
  }

  bool has_text(const Object& node) {
    budget_->spend(1 + node.slots.size() / 8);
    std::size_t required = 0;
    std::size_t capacity = 0;
    for (const Object::Slot& slot : node.slots) {
      if (slot.is_required && !is_live(slot.value)) {
        return false;
      }
      required += slot.is_required ? 1 : 0;
      capacity += is_live(slot.value) ? slot.capacity : 0;
    }
    return !intersection(node.count, {required, capacity}).is_empty();
  }

  // A position leads only to itself and to later ones.
  std::vector<bool> finishing_positions(const Array& node) {
    budget_->spend(node.positions.size());
    std::vector<bool> finishes(node.positions.size());
    for (std::size_t index = finishes.size(); index-- > 0;) {
      const Array::Position& position = node.positions[index];
      finishes[index] = position.may_end || std::ranges::any_of(position.moves, [&](Move move) {
                          return is_live(move.value) && finishes[move.target];
                        });
    }
    return finishes;
  }

  static void trim(const Words& /*node*/) {}
  static void trim(const Text& /*node*/) {}

  void trim(Choice& node) const {
    std::erase_if(node.nodes, [this](NodeId each) { return !is_live(each); });
  }

  void trim(Array& node) {
    const std::vector<bool> finishes = finishing_positions(node);
    for (Array::Position& position : node.positions) {
      std::erase_if(position.moves,
                    [&](Move move) { return !is_live(move.value) || !finishes[move.target]; });
    }
  }

  // The word of a slot that is removed stays, since no other key may be the same.
  void trim(Object& node) const {
    std::erase_if(node.slots, [this](const Object::Slot& slot) { return !is_live(slot.value); });
    std::vector<Words::Word>& words = std::get<Words>(program_->nodes[node.named_keys]).words;
    std::ranges::for_each(words, [](Words::Word& word) { word.slot = kNone; });
    node.named = 0;
    for (const Object::Slot& slot : node.slots) {
      node.required += slot.is_required ? 1 : 0;
      if (slot.keys == kNone) {
        words[slot.word].slot = node.named++;
      } else {
        node.spare += slot.capacity;
      }
    }
  }

  Program* program_;
  NodeId first_;
  Budget* budget_;
  std::vector<bool> live_;
};

// A lower bound. Where the exact number is hard to find, only some ways to vary a value count.
class ValueCounter {
 public:
  ValueCounter(const Program& program, std::size_t enough, Budget& budget)
      : program_(&program), enough_(enough), budget_(&budget) {}

  std::size_t count(NodeId node) {
    constexpr std::size_t kMaxDepth = 32;
    if (const auto found = known_.find(node); found != known_.end()) {
      return found->second;
    }
    budget_->spend(1);
    if (depth_ == kMaxDepth) {
      return 1;
    }
    ++depth_;
    const std::size_t found = std::visit([this](const auto& each) { return this->count_in(each); },
                                         program_->nodes[node]);
    --depth_;
    return known_[node] = std::min(found, enough_);
  }

 private:
  static std::size_t count_in(const Words& node) { return node.words.size(); }
  std::size_t count_in(const Text& node) { return node.lexer->count_texts(enough_, *budget_); }

  std::size_t count_in(const Choice& node) {
    std::size_t total = 0;
    for (std::size_t at = 0; at < node.nodes.size() && total < enough_; ++at) {
      const std::size_t own = count(node.nodes[at]);
      total = node.is_disjoint ? total + own : std::max(total, own);
    }
    return total;
  }

  // Follows the first move of each position. Items that must differ vary only in the first.
  std::size_t count_in(const Array& node) {
    std::size_t total = 0;
    std::size_t ways = 1;
    const Array::Position* at = node.positions.data();
    for (std::size_t size = 0; std::max(total, ways) < enough_; ++size) {
      budget_->spend(1);
      total += at->may_end && size >= node.count.min ? ways : 0;
      if (at->moves.empty() || size == node.count.limit() || size > enough_ + node.count.min ||
          (node.is_unique && size != 0)) {
        break;
      }
      ways *= count(at->moves[0].value);
      at = &node.positions[at->moves[0].target];
    }
    return std::max(total, ways);
  }

  // Under a bound on their number, optional keys vary one at a time.
  std::size_t count_in(const Object& node) {
    const bool is_free = node.count.min <= node.required && !node.count.max;
    std::size_t total = 1;
    std::size_t most = 1;
    for (const Object::Slot& slot : node.slots) {
      if (total < enough_ && (slot.is_required || is_free)) {
        total *= count(slot.value) + (slot.is_required ? 0 : 1);
      } else if (most < enough_ && !is_free && node.required < node.count.limit()) {
        most = std::max(most, count(slot.value));
      }
    }
    return std::min(total, enough_) * most;
  }

  const Program* program_;
  std::size_t enough_;
  Budget* budget_;
  std::size_t depth_ = 0;
  std::map<NodeId, std::size_t> known_;
};

}  // namespace

bool prune(Program& program, NodeId first, NodeId root, Budget& budget) {
  Pruner pruner(program, first, budget);
  pruner.run();
  return pruner.is_live(root);
}

std::size_t count_values(const Program& program, NodeId node, std::size_t enough, Budget& budget) {
  return ValueCounter(program, enough, budget).count(node);
}

}  // namespace nextok::grammar
