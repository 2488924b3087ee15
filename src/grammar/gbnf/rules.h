#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/automata/chars.h"
#include "grammar/limits.h"

namespace nextok::grammar {

struct Symbol {
  enum class Kind : std::uint8_t { end, chars, rule };

  Kind kind = Kind::end;
  std::uint32_t index = 0;  // Of a set of characters, or of a rule.

  auto operator<=>(const Symbol&) const = default;
};

using Symbols = std::vector<Symbol>;
using Choices = std::vector<Symbols>;  // A rule's alternatives. With none, it matches no text.

// Builds a context-free grammar. Equal rules and sets are stored once. Each call throws InputError
// once the grammar is past a limit.
class Rules {
 public:
  Symbol chars(CharSet set);
  Symbol chars(char32_t first, char32_t last) { return chars({{first, last}}); }
  Symbol chars(char32_t only);
  Symbols symbols_of(std::string_view utf8);
  Symbol text(std::string_view utf8) { return choice({symbols_of(utf8)}); }

  Symbol choice(Choices choices);
  Symbol optional(Symbols symbols) { return choice({std::move(symbols), {}}); }
  Symbol repeat(Symbol symbol, Count count);

  // Any one of these texts. Common prefixes are factored out, so the parser keeps few stacks.
  Symbol one_of(const std::vector<std::string>& texts);

  // For a rule that is used before it is written.
  Symbol declare(std::string name = {});
  void define(Symbol rule, Choices choices);

  // Counts work towards a limit, so that an input which adds few symbols cannot take for ever.
  void spend(std::size_t steps) { budget_.spend(steps); }

  [[nodiscard]] const std::vector<Choices>& rules() const { return rules_; }
  [[nodiscard]] const std::vector<CharSet>& sets() const { return sets_; }
  [[nodiscard]] std::string name_of(std::uint32_t rule) const;

 private:
  void grow(std::size_t symbols);

  std::vector<Choices> rules_;
  std::vector<CharSet> sets_;
  std::map<std::uint32_t, std::string> names_;
  std::map<CharSet, Symbol> known_sets_;
  std::map<char32_t, Symbol> known_characters_;
  std::map<Choices, Symbol> known_choices_;
  std::map<Symbol, Symbol> known_loops_;
  std::size_t size_ = 0;
  Budget budget_;
};

}  // namespace nextok::grammar
