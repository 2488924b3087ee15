#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "grammar/rules/compiled_grammar.h"

namespace nextok::grammar {

inline constexpr std::size_t kMaxStacks = 4096;  // In one state.

// A pushdown parser over characters. A state is a set of stacks, one for each way to parse the text
// so far, and a stack holds positions in the rules. Equal sets get the same number, and recent
// transitions are cached.
class ParserStates {
 public:
  using State = std::uint32_t;
  static constexpr State kDead = 0;  // The text has no parse.

  explicit ParserStates(const CompiledGrammar& grammar);

  // These two throw InputError for too many stacks, or once the budget is spent.
  State start(std::size_t root);
  State step(State from, char32_t character);

  // Allows so many steps of work from now on.
  void set_budget(std::size_t steps) { limit_ = spent_ + steps; }
  [[nodiscard]] std::size_t spent() const { return spent_; }

  [[nodiscard]] bool is_accepting(State state) const;
  // Whether any of these characters may come next.
  [[nodiscard]] bool can_continue(State state, Range characters) const;

 private:
  using Stack = std::uint32_t;  // The index of its top node. 0 is the empty stack.
  using Stacks = std::vector<Stack>;

  // Stacks are linked lists, which share their lower nodes.
  struct StackNode {
    std::uint32_t position = 0;  // In CompiledGrammar::symbols().
    Stack below = 0;
  };

  Stack push(std::uint32_t position, Stack below);
  void expand(Stack stack, Stacks& out);
  State intern(Stacks stacks);

  const CompiledGrammar* grammar_;
  std::vector<StackNode> nodes_ = {StackNode()};
  std::vector<std::size_t> seen_ = {0};  // For each stack, the last expansion that met it.
  std::size_t expansions_ = 0;
  std::unordered_map<std::uint64_t, Stack> known_stacks_;
  std::map<Stacks, State> known_states_;
  std::vector<const Stacks*> states_;
  std::unordered_map<std::uint64_t, State> transitions_;
  std::unordered_map<std::size_t, State> starts_;
  std::size_t bytes_ = 0;  // Roughly, the memory of all stacks and states.
  std::size_t spent_ = 0;
  std::size_t limit_ = 0;
};

}  // namespace nextok::grammar
