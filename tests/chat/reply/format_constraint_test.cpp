#include "chat/reply/format_constraint.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "chat/replies.h"
#include "chat/reply/automaton.h"

namespace nextok::test {
namespace {

using chat::ReplyFormat;
using chat::ToolChoice;

const std::string kCall = "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>";

// Every ASCII byte, tokens that straddle the parts of a call, and perhaps the markers.
Vocabulary words(bool whole_markers) {
  std::vector<std::string> all = {"<end>", "}}",  "}}\n", "{}",   "{}}x", "\"}", ">\n",
                                  ">x",    "\n<", "now",  "call", "ink>", "</",  " {\""};
  for (char byte = '\n'; byte < 0x7F; ++byte) {
    all.emplace_back(1, byte);
  }
  if (whole_markers) {
    all.insert(all.end(), {"<think>", "</think>", "<tool_call>", "</tool_call>"});
  }
  return vocabulary_of(all, {.markers = chat_markers()});
}

class FormatConstraint : public testing::TestWithParam<bool> {
 public:
  [[nodiscard]] DecodeRequest request_for(const ReplyFormat& format) const {
    const auto index = std::make_shared<chat::MarkerIndex>(TokenIndex(vocabulary), format.markers);
    return {.settings = {.max_tokens = 200},
            .vocabulary = vocabulary,
            .constraints = {chat::make_format_constraint(
                std::make_shared<chat::ReplyAutomaton>(format), index)},
            .region = format.starts_in_reasoning ? Region::reasoning : Region::visible};
  }

  // The reply of a model that wants to write `wish` and end. Where it may not, it takes the first
  // token that is allowed, or else one with no white space, and goes on with its wish later.
  [[nodiscard]] std::string reply(const ReplyFormat& format, std::string_view wish) const {
    Generation generation(request_for(format));
    std::vector<float> row(vocabulary.size());
    while (!generation.finished()) {
      for (Token token = 0; std::cmp_less(token, row.size()); ++token) {
        const std::string_view text = vocabulary.text(token);
        const bool wanted = text.empty() ? wish.empty() : wish.starts_with(text);
        const bool is_plain = text.size() == 1 && !chat::is_space(text[0]);
        row[token] = wanted ? 2 + static_cast<float>(text.size())
                            : static_cast<float>(text.empty() || is_plain);
      }
      const Logits logits(row);
      generation.step({&logits, 1});
      const std::string_view text = vocabulary.text(generation.last_token());
      wish.remove_prefix(wish.starts_with(text) ? text.size() : 0);
    }
    return generation.finish().text;
  }

  Vocabulary vocabulary = words(GetParam());
};

TEST_P(FormatConstraint, AutoLeavesAnswersAndCallsAsTheyAre) {
  const std::vector<std::string> wishes = {"a <b> {c}", "<think>x</think>So " + kCall + kCall};
  for (const std::string& wish : wishes) {
    EXPECT_EQ(reply(format_with(kHermesFormat), wish), wish);
  }
  const std::string answer = R"({"name": "nowhere", "age": {}})";
  EXPECT_EQ(reply(format_with(kLlamaFormat), answer), answer);
}

TEST_P(FormatConstraint, NoneAllowsNoCall) {
  const std::string text = reply(format_with(kHermesFormat, ToolChoice::none), "So " + kCall);
  EXPECT_EQ(text, "So <tool_call");
  EXPECT_EQ(
      reply(format_with(kLlamaFormat, ToolChoice::none), R"({"name": "now", "parameters": {}})"),
      R"({"name": "now", "parameters": )");
}

TEST_P(FormatConstraint, OnlyOneCallUnlessTheyMayBeParallel) {
  const std::string two = kCall + "\n" + kCall;
  for (const ToolChoice choice : {ToolChoice::automatic, ToolChoice::required}) {
    ReplyFormat format = format_with(kHermesFormat, choice);
    EXPECT_EQ(reply(format, two), two);
    format.parallel_calls = false;
    EXPECT_EQ(parse_parts(format, {reply(format, two)}).message.tool_calls.size(), 1U);
  }
}

TEST_P(FormatConstraint, ANamedToolIsCalledWhateverTheModelWants) {
  for (const chat::CallFormat* tools : {kHermesFormat, kXmlFormat, kLlamaFormat}) {
    ReplyFormat format = format_with(tools, ToolChoice::required);
    format.tools = {{"weather", {}}};
    format.starts_in_reasoning = true;
    // Its reasoning is free, and then it wants only to say ~.
    const std::string text = reply(format, "No tool!</think>~");
    EXPECT_TRUE(text.starts_with("No tool!</think>")) << text;
    const ChatMessage message = parse_parts(format, {text}).message;
    ASSERT_EQ(message.tool_calls.size(), 1U) << text;
    EXPECT_EQ(message.tool_calls[0].name, "weather");
  }
}

TEST(ReplyAutomaton, FindsTheArgumentsOfABareCallThatStatesItsType) {
  const chat::ReplyAutomaton automaton(format_with(kLlamaFormat));
  auto state = automaton.start();
  for (const char byte :
       std::string(R"({"type": "function", "name": "weather", "parameters": {)")) {
    ASSERT_TRUE(automaton.step(state, byte));
  }
  EXPECT_EQ(state.phase, chat::ReplyAutomaton::Phase::arguments);
  EXPECT_EQ(state.tool, 1U);
}

TEST_P(FormatConstraint, TheBudgetClosesTheReasoningForGood) {
  ReplyFormat format = {.reasoning_budget = 3, .markers = chat_markers()};
  EXPECT_EQ(reply(format, "<think>abcde<think>f"), "<think>abc</think>de<think");
  EXPECT_EQ(reply(format, "<think>a</think>bcdef"), "<think>a</think>bcdef");
  format.reasoning_budget = 0;
  EXPECT_EQ(reply(format, "<think>ab"), "<think></think>ab");
  format.starts_in_reasoning = true;
  EXPECT_EQ(reply(format, "ab"), "</think>ab");
}

TEST_P(FormatConstraint, AMarkerThatIsOneTokenIsForcedAsThatToken) {
  PickState picks(
      request_for({.reasoning_budget = 0, .markers = chat_markers(), .starts_in_reasoning = true}));
  const std::vector<float> flat(vocabulary.size());
  EXPECT_EQ(vocabulary.text(picks.pick(flat).token), GetParam() ? "</think>" : "</");
}

// The masks come from short lists, a trie and a memo. The automaton alone is their reference.
TEST_P(FormatConstraint, MasksAreTheAutomatonsAfterAnyRollback) {
  Random random(3);
  for (int round = 0; round < 40; ++round) {
    ReplyFormat format =
        format_with(random.one_of({kHermesFormat, kXmlFormat, kLlamaFormat}),
                    random.one_of({ToolChoice::none, ToolChoice::automatic, ToolChoice::required}));
    format.parallel_calls = random.one_in(2);
    const chat::ReplyAutomaton automaton(format);
    std::vector states = {automaton.start()};
    PickState picks(request_for(format));
    for (int step = 0; step < 150; ++step) {
      if (random.one_in(40)) {
        states.resize(1 + random.below(states.size()));
        picks.rollback(states.size() - 1);
      }
      const TokenMask mask = picks.mask(vocabulary.size());
      ASSERT_EQ(allows(mask, 0), automaton.may_end(states.back()));
      std::vector<std::pair<Token, chat::ReplyAutomaton::State>> ways;
      for (Token token = 1; std::cmp_less(token, vocabulary.size()); ++token) {
        auto next = states.back();
        const std::string_view text = vocabulary.text(token);
        const bool fits =
            std::ranges::all_of(text, [&](char c) { return automaton.step(next, c); });
        if (allows(mask, token)) {
          ASSERT_TRUE(fits) << text;
          ways.insert(ways.end(), text.size() * text.size(), {token, next});
        } else {
          ASSERT_TRUE(!fits || (GetParam() && next.is_in_marker())) << text;
        }
      }
      if (ways.empty()) {
        ASSERT_TRUE(allows(mask, 0));
        break;
      }
      const auto& [token, next] = ways[random.below(ways.size())];
      Picked picked = {.token = token};
      picks.advance(picked);
      states.push_back(next);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(WholeMarkers, FormatConstraint, testing::Bool());

}  // namespace
}  // namespace nextok::test
