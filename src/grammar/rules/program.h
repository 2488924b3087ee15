#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "grammar/rules/rules.h"

namespace nextok::grammar {

// A finished grammar, with one root for each text that it describes. Every choice that is left in
// it matches some text, so that a reply never meets a dead end. Threads may share it.
class Program {
 public:
  Program(const Rules& rules, const Symbols& roots);

  [[nodiscard]] bool matches_any(std::size_t part) const { return !starts(root(part)).empty(); }

  // Throws InputError for what would make llama.cpp loop, or overflow its stack.
  void check_descent(const Rules& rules) const;

  // One part's rules, with no groups, repetitions or negated sets. The first is named root.
  [[nodiscard]] std::string gbnf(std::size_t part) const;

  // The choices of all rules lie in a row, each closed by an `end`.
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }
  [[nodiscard]] const std::vector<std::uint32_t>& starts(std::uint32_t rule) const {
    return starts_[rule];
  }
  [[nodiscard]] std::uint32_t root(std::size_t part) const {
    return first_root_ + static_cast<std::uint32_t>(part);
  }
  [[nodiscard]] const CharSet& set(Symbol symbol) const { return sets_[symbol.index]; }

  // No set tells apart the characters from one of these up to the next. The first is 0.
  [[nodiscard]] const std::vector<char32_t>& borders() const { return borders_; }

 private:
  Symbols symbols_;
  std::vector<std::vector<std::uint32_t>> starts_;
  std::vector<CharSet> sets_;
  std::vector<char32_t> borders_;
  std::uint32_t first_root_;
};

}  // namespace nextok::grammar
