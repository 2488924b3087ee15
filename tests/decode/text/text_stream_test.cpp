#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <string>
#include <vector>

#include "decode/toy_models.h"

namespace nextok {
namespace {

using Strings = std::vector<std::string>;

constexpr std::string_view kReplacement = "\uFFFD";

// What leaves for each of the tokens in turn, and last at the flush. Reasoning is in (), a tool
// call in {}, and a marker in [].
Strings stream(const Strings& tokens, const TextOptions& options = {}, bool space_prefix = false) {
  TextStream text(test::vocabulary_of(tokens, {test::think_markers(), space_prefix}), options);
  Strings steps;
  for (std::size_t id = 0; id <= tokens.size(); ++id) {
    std::string& step = steps.emplace_back();
    for (const TextPiece& piece :
         id < tokens.size() ? text.push(static_cast<Token>(id)) : text.flush()) {
      const std::string_view of_region = piece.region == Region::reasoning ? "()" : "{}";
      const std::string_view brackets = piece.is_marker ? "[]" : of_region;
      const bool bare = piece.region == Region::visible;
      step += bare ? std::string(piece.text) : brackets[0] + std::string(piece.text) + brackets[1];
    }
  }
  return steps;
}

TEST(TextStream, OnlyWholeCharactersLeave) {
  EXPECT_EQ(stream({"\xF0", "\x9F", "\x98", "\x80"}), (Strings{"", "", "", "\U0001F600", ""}));
  EXPECT_EQ(stream({"\xE2", "\x9C", "\x85", "\x85", "ok"}),
            (Strings{"", "", "\u2705", "\uFFFD", "ok", ""}));
  EXPECT_EQ(stream({"a\xE2\x9C", "b\xF0\x9F"}), (Strings{"a", "\uFFFDb", "\uFFFD"}));
}

TEST(TextStream, StopStringsNeverLeak) {
  const Strings newline = {"\n"};
  const Strings stop = {"STOP"};
  EXPECT_EQ(stream({"?\n", "more"}, {.stop = newline}), (Strings{"?", "", ""}));
  EXPECT_EQ(stream({"a S", "TO", "P b", "c"}, {.stop = stop}), (Strings{"a ", "", "", "", ""}));
  EXPECT_EQ(stream({"a S", "TO", "RE"}, {.stop = stop}), (Strings{"a ", "", "STORE", ""}));
  EXPECT_EQ(stream({"a S", "TO"}, {.stop = stop}), (Strings{"a ", "", "STO"}));
}

TEST(TextStream, ItSaysWhichStopStringEndedIt) {
  const auto matched = [](const Strings& tokens, const TextOptions& options) {
    TextStream text(test::vocabulary_of(tokens, {test::think_markers()}), options);
    for (Token token = 0; std::cmp_less(token, tokens.size()); ++token) {
      text.push(token);
    }
    EXPECT_TRUE(text.stopped());
    return text.stop_string();
  };
  const Strings stops = {"c", "bc", "xyz", "</think>", "<|turn|>"};
  EXPECT_EQ(matched({"ax", "yzc"}, {.stop = stops}), "xyz");
  EXPECT_EQ(matched({"ab", "c"}, {.stop = stops}), "bc");
  EXPECT_EQ(matched({"<think>a</th", "ink>c"}, {.stop = stops}), "</think>");
  EXPECT_EQ(matched({"a", "<|turn|>"}, {.stop = stops}), "<|turn|>");
  EXPECT_EQ(matched({"a b", " d"}, {.stop = stops, .max_words = 1}), "");
}

TEST(TextStream, LeadingSpacesAreExact) {
  EXPECT_EQ(stream({"Hello", " world"}, {.starts_text = true}, true),
            (Strings{"Hello", " world", ""}));
  EXPECT_EQ(stream({"<|bos|>", "  Hello", " world"}, {.starts_text = true}, true),
            (Strings{"", " Hello", " world", ""}));
  EXPECT_EQ(stream({" world"}, {}, true), (Strings{" world", ""}));
  EXPECT_EQ(stream({" world"}, {.starts_text = true}, false), (Strings{" world", ""}));

  DecodeRequest request = {.prompt = {0, 1},
                           .settings = {.max_tokens = 1},
                           .vocabulary = test::vocabulary_of({"<|bos|>", " Hello", " world"},
                                                             {.adds_space_prefix = true})};
  EXPECT_EQ(test::decode_inline(test::ScriptedModel(3, {2}), request).text, " world");
  request.prompt = {0};
  EXPECT_EQ(test::decode_inline(test::ScriptedModel(3, {2}), request).text, "world");
}

TEST(TextStream, RegionsAreTrackedAcrossTokens) {
  EXPECT_EQ(
      stream({"hm</", "thi", "nk>So <", "b> <tool>f", "</tool"}, {.region = Region::reasoning}),
      (Strings{"(hm)", "", "[</think>]So ", "<b> [<tool>]{f}", "", "{</tool}"}));
}

TEST(TextStream, ThePromptsLastTurnSetsTheRegion) {
  const Vocabulary vocabulary = test::vocabulary_of({"<|turn|>", "<th", "ink>", "\n", "</think>"},
                                                    {.markers = test::think_markers()});
  EXPECT_EQ(vocabulary.region_after(test::Tokens{0, 1, 2, 3}), Region::reasoning);
  EXPECT_EQ(vocabulary.region_after(test::Tokens{0, 1, 2, 4, 3}), Region::visible);
  EXPECT_EQ(vocabulary.region_after(test::Tokens{1, 2, 0, 3}), Region::visible);
}

TEST(TextStream, StopStringsApplyToTheAnswerOnly) {
  const Strings blank_line = {"\n\n"};
  const Strings closer = {"</think>"};
  EXPECT_EQ(stream({"<think>", "a\n\nb\n", "</think>", "\nc\n", "\nd"}, {.stop = blank_line}),
            (Strings{"[<think>]", "(a\n\nb\n)", "[</think>]", "\nc", "", ""}));
  EXPECT_EQ(stream({"<think>a</th", "ink>b"}, {.stop = closer}), (Strings{"[<think>](a)", "", ""}));
}

TEST(TextStream, StopStringsDoNotSeeTheWhiteSpaceThatLeadsToTheAnswer) {
  const Strings stops = {"\n", "\nA"};
  const std::string answered = "hm</think>\n\nAnswer.";
  const std::string bytes = answered + "\nMore";
  for (std::size_t first = 0; first < bytes.size(); ++first) {
    for (std::size_t second = first; second < bytes.size(); ++second) {
      const Strings tokens = {bytes.substr(0, first), bytes.substr(first, second - first),
                              bytes.substr(second)};
      TextStream text(test::vocabulary_of(tokens, {test::think_markers()}),
                      {.stop = stops, .region = Region::reasoning});
      for (const Token token : {0, 1, 2}) {
        text.push(token);
      }
      ASSERT_EQ(text.text(), answered) << first << " " << second;
    }
  }
  EXPECT_EQ(stream({"<tool>f</tool>", "\n", "<tool>g</tool>"}, {.stop = stops}).at(2),
            "[<tool>]{g}[</tool>]");
  EXPECT_EQ(stream({"a<think></think>", "\nb"}, {.stop = stops}).at(1), "") << "inside the answer";
  EXPECT_EQ(stream({"\nb"}, {.stop = stops}).at(0), "") << "with no marker";
}

// By decoding code points, unlike the stream.
std::string one_shot_utf8(std::string_view bytes) {
  const auto can_start_character = [](std::string_view prefix, std::size_t length) {
    std::uint32_t low = static_cast<std::uint8_t>(prefix[0]) & (0x7FU >> length);
    std::uint32_t high = low;
    for (std::size_t i = 1; i < length; ++i) {
      const bool known = i < prefix.size();
      const std::uint32_t byte = known ? static_cast<std::uint8_t>(prefix[i]) : 0x80;
      if ((byte & 0xC0U) != 0x80) {
        return false;
      }
      low = low << 6U | (byte & 0x3FU);
      high = high << 6U | (known ? byte & 0x3FU : 0x3FU);
    }
    const std::array<std::uint32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
    return high >= least.at(length) && low <= 0x10FFFF && (low < 0xD800 || high > 0xDFFF);
  };
  std::string text;
  while (!bytes.empty()) {
    const auto ones =
        static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(bytes[0])));
    std::size_t good = 0;
    while (ones >= 2 && ones <= 4 && good < std::min(ones, bytes.size()) &&
           can_start_character(bytes.substr(0, good + 1), ones)) {
      ++good;
    }
    const std::size_t taken = std::max<std::size_t>(good, 1);
    text += good == ones ? bytes.substr(0, taken) : kReplacement;
    bytes.remove_prefix(taken);
  }
  return text;
}

// Cuts at the stop string that ends first in visible text, by plain searching.
std::string one_shot_text(const std::string& bytes, const Strings& stops) {
  std::string text = one_shot_utf8(bytes);
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t opener = std::min(text.find("<<", start), text.size());
    std::pair first(std::string::npos, std::string::npos);
    for (const std::string& stop : stops) {
      if (const std::size_t at = text.substr(0, opener).find(stop, start);
          at != std::string::npos) {
        first = std::min(first, std::pair(at + stop.size(), at));
      }
    }
    if (first.second != std::string::npos) {
      return text.substr(0, first.second);
    }
    start = std::min(text.find("a>", opener + 2), text.size()) + 2;
  }
  return text;
}

std::string random_string(test::Random& random, const Strings& parts, std::size_t count) {
  std::string text;
  while (count-- > 0) {
    text += parts[random.below(parts.size())];
  }
  return text;
}

TEST(TextStream, ThePiecesJoinedAreTheOneShotTextForAnyTokensAndStops) {
  const Strings characters = {"a", "a", "b", "b", "<", ">", "\u00E9", "\u2705", "\uFFFD"};
  Strings parts = characters;
  parts.insert(parts.end(), {"\U0001F600", "\x80", "\x9F", "\xA0", "\xC0", "\xE0", "\xE2", "\xED",
                             "\xF0", "\xF4", "\x90", "\xFF"});
  test::Random random(4);
  int stopped = 0;
  for (int round = 0; round < 20'000; ++round) {
    const std::string bytes =
        random_string(random, random.one_in(2) ? parts : characters, random.below(30));
    Strings stops(random.below(4));
    std::ranges::generate(stops,
                          [&] { return random_string(random, characters, 1 + random.below(4)); });
    std::erase_if(stops, [](const std::string& stop) { return stop == "<<" || stop == "a>"; });
    Strings tokens;
    for (std::size_t at = 0; at < bytes.size(); at += tokens.back().size()) {
      tokens.push_back(bytes.substr(at, random.below(5)));
    }

    TextStream text(test::vocabulary_of(tokens, {.markers = {"<<", "a>"}}), {.stop = stops});
    std::string joined;
    for (std::size_t id = 0; id <= tokens.size(); ++id) {
      for (const TextPiece& piece :
           id < tokens.size() ? text.push(static_cast<Token>(id)) : text.flush()) {
        ASSERT_EQ(one_shot_utf8(piece.text), piece.text) << "round " << round;
        joined += piece.text;
      }
    }
    ASSERT_EQ(joined, one_shot_text(bytes, stops)) << "round " << round;
    ASSERT_EQ(text.text(), joined);
    stopped += text.stopped() ? 1 : 0;
  }
  EXPECT_GT(stopped, 2000);
}

}  // namespace
}  // namespace nextok
