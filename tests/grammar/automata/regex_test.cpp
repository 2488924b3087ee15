// Which texts a regular expression or a list of choices allows.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "grammar/language.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

void expect_regex(std::string_view pattern, Texts in, Texts out) {
  SCOPED_TRACE(pattern);
  expect_language(Grammar::from_regex(pattern), in, out);
}

TEST(Regex, MatchesTheWholeText) {
  expect_regex(R"(\d{2,3}(-[a-c]+?)?|é)", {"12", "123-abc", "é"},
               {"", "1", "1234", "x12", "12-", "éé"});
  expect_regex("", {""}, {"a"});
  expect_regex("(a*)*(|b)+", {"", "aab", "bb"}, {"ba"});
}

TEST(Regex, HasAnchorsAndLookaheadsAnywhere) {
  expect_regex("(^a$)|(^b|c)d$|a^b|a$b", {"a", "bd", "cd"}, {"ab", "ad"});
  expect_regex(R"((?=.*\d)(?!.*aa)\w{3})", {"a1a", "123"}, {"abc", "aa1", "1"});
  expect_regex(R"(P(?=\d|T\d)(\d+D)?(T(?=\d)(\d+H)?)?)", {"P1D", "PT2H", "P1DT2H"},
               {"P", "PT", "P1DT"});
  expect_regex("(?!^a|b(?!c)).*", {"", "bc", "ca"}, {"a", "b", "bd"});
}

TEST(Regex, HasTheEscapesOfEcmaScript) {
  expect_regex(R"(\x41\u00e9\ud83d\ude00\u{1F601}\/\0)", {std::string_view("Aé😀😁/\0", 13)},
               {"A"});
  expect_regex(R"([\w-.][+-\d][^][\b]a{)", {"--\n\ba{", "_5é\ba{"}, {"-,\n\ba{"});
}

TEST(Regex, FaultsAreNamed) {
  for (const auto& [pattern, cause] : std::vector<std::pair<std::string, std::string_view>>{
           {"(a", "not closed"},
           {"a)", "not opened"},
           {"[a", "ends too soon"},
           {"*", "misplaced"},
           {"[b-a]", "wrong way"},
           {"a{2,1}", "wrong way"},
           {R"((a)\1)", R"(\1)"},
           {"(?i)a", "flag"},
           {"[[:alpha:]]", "POSIX"},
           {R"(\u{110000})", "names no character"},
           {"\xFF", "UTF-8"},
           {"a(?!b)b", "no text"},
           {".*a.{20}", "too complex"},
           {"((a{1000}){1000}){1000}", "too complex"},
           {"(((){1000}){1000}){1000}", "too complex"},
           {times("(", 10'000), "nest too deep"},
           {times("a", 1'000'000), "steps"}}) {
    const std::string_view given = pattern;
    EXPECT_TRUE(throws<InputError>([&] { return Grammar::from_regex(given); }, {"regex: ", cause}));
  }
}

TEST(Choices, AreTextsAndNotPatterns) {
  const std::vector<std::string> texts = {"a", "a.", "", "é\n", "a"};
  expect_language(Grammar::from_choices(texts), {"a", "a.", "", "é\n"}, {"ab", "é", "aa"});
  EXPECT_TRUE(throws<InputError>([] { return Grammar::from_choices({}); }, {"choices: no text"}));
}

}  // namespace
}  // namespace nextok::test
