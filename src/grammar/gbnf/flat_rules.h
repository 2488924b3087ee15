#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "grammar/automata/alphabet.h"
#include "grammar/gbnf/rules.h"

namespace nextok::grammar {

// Finished rules. Choices that match no text are removed, so a reply never meets a dead end.
// Threads may share it.
class FlatRules {
 public:
  FlatRules(const Rules& rules, Symbol root);

  [[nodiscard]] bool matches_any() const { return !starts(root_).empty(); }

  // Throws InputError for rules that are left-recursive, or expand without bound.
  void check_recursion(const Rules& rules) const;

  // The rules under the root, with no groups, repetitions or negated sets.
  [[nodiscard]] std::string gbnf() const;

  // The choices of all rules, one after another. Each is closed by a symbol of the kind `end`.
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }
  // Where in symbols() each choice of a rule starts.
  [[nodiscard]] const std::vector<std::uint32_t>& starts(std::uint32_t rule) const {
    return starts_[rule];
  }
  [[nodiscard]] std::uint32_t root() const { return root_; }
  [[nodiscard]] const CharSet& set(Symbol symbol) const { return sets_[symbol.index]; }
  [[nodiscard]] const Alphabet& alphabet() const { return alphabet_; }

 private:
  Symbols symbols_;
  std::vector<std::vector<std::uint32_t>> starts_;
  std::vector<CharSet> sets_;
  Alphabet alphabet_;
  std::uint32_t root_;
};

}  // namespace nextok::grammar
