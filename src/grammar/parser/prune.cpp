#include <algorithm>
#include <array>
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

// A lower bound. Values are counted in one way of varying them, and not in all ways at once.
class ValueCounter {
 public:
  ValueCounter(const Program& program, std::size_t enough, Budget& budget)
      : program_(&program), enough_(enough), budget_(&budget) {}

  std::size_t count(NodeId node) {
    constexpr std::size_t kMaxDepth = 8;
    budget_->spend(1);
    if (depth_ == kMaxDepth) {
      return 1;
    }
    ++depth_;
    const std::size_t found = std::visit([this](const auto& each) { return this->count_in(each); },
                                         program_->nodes[node]);
    --depth_;
    return std::min(found, enough_);
  }

 private:
  static std::size_t count_in(const Words& node) { return node.words.size(); }
  std::size_t count_in(const Text& node) { return node.lexer->count_texts(enough_, *budget_); }

  // Alternatives of one kind may overlap.
  std::size_t count_in(const Choice& node) {
    std::array<std::size_t, std::variant_size_v<ProgramNode>> by_kind = {};
    std::size_t total = 0;
    for (const NodeId each : node.nodes) {
      std::size_t& most = by_kind.at(program_->nodes[each].index());
      const std::size_t more = std::max(count(each), most) - most;
      most += more;
      total += more;
    }
    return total;
  }

  // Only plain arrays are counted: they may have any length, and their first item varies.
  std::size_t count_in(const Array& node) {
    const Array::Position& last = node.positions.back();
    if (!node.count.max && !node.is_unique && last.may_end && !last.moves.empty() &&
        std::ranges::none_of(node.positions, [](const auto& each) { return each.moves.empty(); })) {
      return enough_;
    }
    const std::vector<Move>& first = node.positions[0].moves;
    return first.empty() || node.count.max == 0 ? 1 : count(first[0].value);
  }

  std::size_t count_in(const Object& node) {
    const bool is_free = node.count.min <= node.required && !node.count.max;
    std::size_t total = 1;
    for (const Object::Slot& slot : node.slots) {
      if (total < enough_ && (slot.is_required || is_free)) {
        total *= count(slot.value) + (slot.is_required ? 0 : 1);
      }
    }
    return total;
  }

  const Program* program_;
  std::size_t enough_;
  Budget* budget_;
  std::size_t depth_ = 0;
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
