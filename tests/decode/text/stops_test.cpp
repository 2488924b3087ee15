#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "decode/toy_models.h"
#include "support/expect_error.h"

namespace nextok::test::stops_test {
namespace {

// `marked` has a "|" where the text should stop, or none. It is tried in tokens of every size.
testing::AssertionResult stops_at_bar(std::string_view marked, const TextOptions& options) {
  std::string text(marked);
  std::erase(text, '|');
  const std::string_view wanted = marked.substr(0, marked.find('|'));
  for (std::size_t size = 1; size <= text.size(); ++size) {
    std::vector<std::string> spellings;
    for (std::size_t at = 0; at < text.size(); at += size) {
      spellings.push_back(text.substr(at, size));
    }
    TextStream stream(vocabulary_of(spellings, {.markers = think_markers()}), options);
    for (Token token = 0; std::cmp_less(token, spellings.size()); ++token) {
      stream.push(token);
    }
    stream.flush();
    if (stream.text() != wanted || stream.stopped() != (wanted != marked)) {
      return testing::AssertionFailure() << "'" << stream.text() << "' in tokens of " << size;
    }
  }
  return testing::AssertionSuccess();
}

TEST(SentenceEnd, KeepsItsMarkAndClosers) {
  for (const char* text :
       {"It is late.| We go.", "it is late.| we go", "Really?!| Yes", "Done.|\nNext", "Done.",
        "He said \"go.\"| Then", "(See above.)| Next", "**Yes.**| No", "It was 1984.| Then",
        "So do I.| Then", "That is Tom's.| Mine", "See example.com.| Then", "\"Stop!\"| He left",
        "Wait...| Then", "Bonjour !| Ça", "你好。|我们", "「はい！」|と", "नमस्ते।| आप"}) {
    EXPECT_TRUE(stops_at_bar(text, {.stop_at_sentence_end = true})) << text;
  }
}

TEST(SentenceEnd, IsNotFooled) {
  for (const char* text : {"Ask Dr. Smith or Mrs. Jones.| Or",
                           "Pi is 3.14 or so.| And",
                           "Fruit, e.g. Apples.| And",
                           "Fruit (e.g., figs), i.e. food.| And",
                           "By J. K. Rowling.| And",
                           "The U.S. Army came.| It",
                           "Figs, etc. are good.| So",
                           "Figs, etc.| So",
                           "At 5 p.m. today.| So",
                           "At 5 p.m.| So",
                           "See Fig. 3 and p. 7.| So",
                           "No.| I",
                           "On Mon. the 5th, or Mar. 7.| So",
                           "„Ja.“| Dann",
                           "1. First item.| Next",
                           "\"Stop!\" he said.| So",
                           "Well... maybe.| So",
                           "x = a ? b : c != d;",
                           "os.path.join(a)",
                           "Ask the Dr.|\nSo"}) {
    EXPECT_TRUE(stops_at_bar(text, {.stop_at_sentence_end = true})) << text;
  }
}

TEST(SentenceEnd, ReadsTheTextBeforeAndDoesNotStopInIt) {
  const auto after = [](std::string_view before) {
    return TextOptions{.stop_at_sentence_end = true, .before = before};
  };
  EXPECT_TRUE(stops_at_bar(". Smith is in.| So", after("Ask Dr")));
  EXPECT_TRUE(stops_at_bar("g. Figs.| So", after("Fruit, e.")));
  EXPECT_TRUE(stops_at_bar(".| Smith", after("Ask her")));
  EXPECT_TRUE(stops_at_bar(" We go.| So", after("It is late.")));
}

TEST(MaxWords, EndsRightAfterTheLastWord) {
  for (const char* text :
       {"one two| three", " one, two|, three", "don't well-known| x", "3.14 1,000|. x", "one two",
        "\"one\" (two|)", "é\u00A0ü|—x", "a--b| c", "你好|吗", "a\n\nb|\nc", "😀 a 😀 b| c"}) {
    EXPECT_TRUE(stops_at_bar(text, {.max_words = 2})) << text;
  }
}

TEST(Stops, LeaveReasoningAloneAndTheFirstWins) {
  const std::vector<std::string> stop = {"z"};
  const TextOptions all = {.stop = stop, .stop_at_sentence_end = true, .max_words = 3};
  EXPECT_TRUE(stops_at_bar("<think>A b. C d e. </think>\n\nF g.| H", all));
  EXPECT_TRUE(stops_at_bar("a b c| d. E", all));
  EXPECT_TRUE(stops_at_bar("a |z c d. E", all));
}

TEST(Stops, AreSettingsOfTheLoops) {
  const Vocabulary vocabulary = vocabulary_of({"<end>", "Ask", " Dr", ".", " Who", " now"});
  DecodeRequest request = {.prompt = {1, 2},
                           .settings = {.max_tokens = 9, .stop_at_sentence_end = true},
                           .vocabulary = vocabulary};
  const auto run = [&] { return decode_inline(ScriptedModel(6, {3, 4, 3, 4, 5, 3, 4}), request); };
  EXPECT_EQ(run().text, ". Who.");
  EXPECT_EQ(run().finish_reason, FinishReason::stop_string);
  request.settings.min_tokens = 4;
  EXPECT_EQ(run().text, ". Who. Who now.");
  request.settings = {.max_words = 2};
  EXPECT_EQ(run().text, ". Who. Who");

  const std::vector<float> row(6);
  const Forward forward = [&](Token) { return Logits(row); };
  EXPECT_TRUE(
      throws<SettingError>([&] { return decode_stateful(forward, row, request); }, {"max_words"}));
  request.vocabulary = {};
  EXPECT_TRUE(throws<SettingError>(run, {"max_words", "vocabulary"}));
}

}  // namespace
}  // namespace nextok::test::stops_test
