// Which texts a grammar allows, and which grammars are refused.

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "grammar/language.h"
#include "nextok/error.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

TEST(Gbnf, HasTheSyntaxOfLlamaCpp) {
  expect_language(Grammar::from_gbnf(R"(# A comment.
root ::= item ("," item){0,2} # Another.
       | "ab"+ [^a-z\]] .?
item ::= (
  [0-9-]{ 2 } | "\x41\u00e9\n" |
)
)"),
                  {"", "12,-3,", "Aé\n", "abab😀", "ab11"}, {"1", ",,,", "abb1", "ab]", "ab111"});
}

TEST(Gbnf, FaultsAreNamed) {
  std::string doubling = "root ::= r0\nr30 ::= \"a\"\n";
  std::string chain = "root ::= r0\nr3000 ::= \"a\"\n";
  for (int rule = 0; rule < 3000; ++rule) {
    const std::string head = "r" + std::to_string(rule) + " ::= ";
    const std::string next = "r" + std::to_string(rule + 1);
    chain.append(head).append(next).append(" \"a\"\n");
    if (rule < 30) {
      doubling.append(head).append(next).append(" \"a\" | ").append(next).append(" \"b\"\n");
    }
  }
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, std::string_view>>{
           {"", "root is not defined"},
           {"root ::= a", "a is not defined"},
           {"root ::= \"a\"\nroot ::= \"b\"", "line 2: the rule root is defined twice"},
           {"\nroot ::= \"a", "line 2: a text or a set is not closed"},
           {"root ::= (\"a\"", "expected )"},
           {R"(root ::= "\q")", "escape"},
           {R"(root ::= "\UFFFFFFFF")", "escape"},
           {"root ::= \"\xFF\"", "UTF-8"},
           {"root ::= <think>", "token"},
           {"root ::= [b-a]", "wrong way"},
           {"root ::= [a]{3,2}", "wrong way"},
           {R"(root ::= "b"? root "a" | "c")", "root is left-recursive"},
           {"root ::= ([a]?)*", "may be empty"},
           {"root ::= \"a\" root", "no text can meet it"},
           {"root ::= [a]{99999999999999999999}", "more than 10000"},
           {"root ::= " + times("(", 100'000), "nest more than 128"},
           {"root ::= \"" + times("a", 300'000) + "\"", "250000 symbols"},
           {chain, "2048 rules"},
           {doubling, "too ambiguous"}}) {
    const std::string_view given = text;
    EXPECT_TRUE(
        throws<InputError>([&] { return Grammar::from_gbnf(given); }, {"grammar: ", cause}));
  }
}

}  // namespace
}  // namespace nextok::test
