#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/fuzz.h"
#include "grammar/matcher/constraint.h"
#include "grammar/matcher/parser_states.h"
#include "nextok/grammar.h"
#include "support/random.h"

namespace nextok::fuzz {

// Expands the rules at random. Nothing if that goes on for too long.
inline std::optional<std::u32string> random_text(const Grammar& given, test::Random& random) {
  using Kind = grammar::Symbol::Kind;
  const grammar::CompiledGrammar& compiled = *compiled_of(given);
  const auto any_of = [&](const auto& list) { return list[random.below(list.size())]; };
  std::vector<std::uint32_t> positions = {any_of(compiled.starts(compiled.rule_of(0)))};
  std::u32string text;
  for (int step = 0; step < 1000 && !positions.empty(); ++step) {
    const grammar::Symbol symbol = compiled.symbols()[positions.back()++];
    if (symbol.kind == Kind::end) {
      positions.pop_back();
    } else if (symbol.kind == Kind::rule) {
      positions.push_back(any_of(compiled.starts(symbol.index)));
    } else {
      const grammar::Range range = any_of(compiled.set(symbol));
      text += random.one_of({range.first, range.last});
    }
  }
  return positions.empty() ? std::optional(text) : std::nullopt;
}

inline bool matches(const Grammar& given, const std::u32string& text) {
  grammar::ParserStates states(*compiled_of(given));
  states.set_budget(grammar::kMaxWorkPerPick / 20);
  grammar::ParserStates::State state = states.start(0);
  for (const char32_t character : text) {
    state = states.step(state, character);
  }
  return states.is_accepting(state);
}

// Returns some texts of the grammar, having checked that it matches them, also by way of its GBNF.
inline std::vector<std::u32string> checked_texts(const Grammar& given) {
  const Grammar reread = Grammar::from_gbnf(given.gbnf());
  test::Random random(1);
  std::vector<std::u32string> texts;
  for (int count = 0; count < 3; ++count) {
    if (const auto text = random_text(given, random)) {
      require(matches(given, *text), "a grammar matches what its rules give");
      require(matches(reread, *text), "a grammar's GBNF matches what the grammar does");
      texts.push_back(*text);
    }
  }
  return texts;
}

}  // namespace nextok::fuzz
