#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "nextok/grammar.h"

namespace nextok::test {

using Texts = std::initializer_list<std::string_view>;

inline void expect_language(const Grammar& given, Texts in, Texts out) {
  for (const Grammar& each : {given, Grammar::from_gbnf(given.gbnf())}) {
    for (const std::string_view text : in) {
      EXPECT_TRUE(each.accepts(text)) << text;
    }
    for (const std::string_view text : out) {
      EXPECT_FALSE(each.accepts(text)) << text;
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
