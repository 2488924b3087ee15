#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/utf8.h"
#include "grammar/matcher/constraint.h"
#include "grammar/matcher/parser_states.h"
#include "nextok/grammar.h"

namespace nextok::test {

using Texts = std::initializer_list<std::string_view>;

inline bool matches(const Grammar& given, std::string_view text) {
  grammar::ParserStates parser(*compiled_of(given));
  parser.set_budget(grammar::kMaxWorkPerPick);
  grammar::ParserStates::State state = parser.start(0);
  while (!text.empty()) {
    state = parser.step(state, base::take_char(text));
  }
  return parser.is_accepting(state);
}

inline void expect_language(const Grammar& given, Texts in, Texts out) {
  for (const Grammar& each : {given, Grammar::from_gbnf(given.gbnf())}) {
    for (const std::string_view text : in) {
      EXPECT_TRUE(matches(each, text)) << text;
    }
    for (const std::string_view text : out) {
      EXPECT_FALSE(matches(each, text)) << text;
    }
  }
}

inline std::string times(std::string_view text, std::size_t count) {
  std::string all;
  for (std::size_t done = 0; done < count; ++done) {
    all += text;
  }
  return all;
}

}  // namespace nextok::test
