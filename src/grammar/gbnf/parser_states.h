#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "grammar/gbnf/flat_rules.h"

namespace nextok::grammar {

// A pushdown parser over characters. A state is a set of stacks, one for each way to parse the text
// so far, and a stack holds positions in the rules. Equal sets get the same number, and
// transitions are cached.
class ParserStates {
 public:
  using State = std::uint32_t;
  static constexpr State kDead = 0;  // The text has no parse.

  explicit ParserStates(const FlatRules& grammar);

  // These two throw InputError for too many stacks, or once the allowance is spent.
  State start();
  State step(State from, char32_t character);

  // What the calls from now on may still use. The caller sets it.
  Allowance& allowance() { return allowance_; }
  // Roughly, the memory of all stacks and states.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  [[nodiscard]] bool is_accepting(State state) const;
  // Whether any of these characters may come next.
  [[nodiscard]] bool can_continue(State state, Range characters);

 private:
  using Stack = std::uint32_t;  // The index of its top node. 0 is the empty stack.
  using Stacks = std::vector<Stack>;

  // Stacks are linked lists, which share their lower nodes.
  struct StackNode {
    std::uint32_t position = 0;  // In FlatRules::symbols().
    Stack below = 0;
  };

  State follow(State from, char32_t character);
  void grow(std::size_t bytes);
  Stack push(std::uint32_t position, Stack below);
  void expand(Stack stack, Stacks& out);
  State intern(Stacks stacks);

  const FlatRules* grammar_;
  std::vector<StackNode> nodes_ = {StackNode()};
  std::vector<std::size_t> seen_ = {0};  // For each stack, the last expansion that met it.
  std::size_t expansions_ = 0;
  std::unordered_map<std::uint64_t, Stack> known_stacks_;
  std::map<Stacks, State> known_states_;
  std::vector<const Stacks*> states_;
  std::size_t ascii_classes_;
  std::vector<State> ascii_transitions_;  // By state and class.
  std::unordered_map<std::uint64_t, State> other_transitions_;
  std::size_t bytes_ = 0;
  Allowance allowance_;
};

}  // namespace nextok::grammar
