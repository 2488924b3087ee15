#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/rules/rules.h"

namespace nextok::grammar {

// Finished rules, with one root for each text that they describe, such as an answer and the
// arguments of a function. Choices that match no text are removed, so a reply never meets a dead
// end. Threads may share it.
class CompiledGrammar {
 public:
  // `fields` has, for each root, the field of the request that it came from. It may be empty.
  CompiledGrammar(const Rules& rules, const Symbols& roots, std::vector<std::string> fields = {});

  [[nodiscard]] bool matches_any(std::size_t root) const { return !starts(rule_of(root)).empty(); }
  [[nodiscard]] std::string_view field_of(std::size_t root) const {
    return root < fields_.size() ? fields_[root] : std::string_view();
  }

  // Throws InputError for rules that are left-recursive, or expand without bound.
  void check_recursion(const Rules& rules) const;

  // The rules under one root, with no groups, repetitions or negated sets.
  [[nodiscard]] std::string gbnf(std::size_t root) const;

  // The choices of all rules, one after another. Each is closed by a symbol of the kind `end`.
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }
  // Where in symbols() each choice of a rule starts.
  [[nodiscard]] const std::vector<std::uint32_t>& starts(std::uint32_t rule) const {
    return starts_[rule];
  }
  [[nodiscard]] std::uint32_t rule_of(std::size_t root) const {
    return first_root_ + static_cast<std::uint32_t>(root);
  }
  [[nodiscard]] const CharSet& set(Symbol symbol) const { return sets_[symbol.index]; }

  // The first character of each class, starting with 0. A class is a range of characters that no
  // set tells apart, so any one of them can stand for the others.
  [[nodiscard]] const std::vector<char32_t>& class_starts() const { return class_starts_; }

 private:
  Symbols symbols_;
  std::vector<std::vector<std::uint32_t>> starts_;
  std::vector<CharSet> sets_;
  std::vector<char32_t> class_starts_;
  std::vector<std::string> fields_;
  std::uint32_t first_root_;
};

}  // namespace nextok::grammar
