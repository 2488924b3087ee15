#include <gtest/gtest.h>

#include <string>
#include <variant>
#include <vector>

#include "nextok/engine.h"
#include "runtime/tiny_model.h"

namespace nextok::test {
namespace {

// Writes events as text, such as `S(visible:ab)F`. A dot is a token.
struct EventLog {
  void operator()(const event::Start& /*start*/) { text += 'S'; }
  void operator()(const event::BlockStart& start) {
    text.append("(").append(to_string(start.block.region)).append(start.call_name).append(":");
  }
  void operator()(const event::BlockDelta& delta) { text += delta.text; }
  void operator()(const event::BlockEnd& /*end*/) { text += ')'; }
  void operator()(const event::Picked& picked) {
    text += shows_tokens ? "." : "";
    new_bytes += picked.new_bytes;
  }
  void operator()(const event::Finish& finish) { text += finish.called_tools ? "C" : "F"; }

  bool shows_tokens = false;
  std::string text = {};
  std::string new_bytes = {};
};

class Events : public testing::Test {
 public:
  // Has the model write `b` wherever it may.
  static Options always_b(std::int64_t max_tokens) {
    return Options()
        .set(&SamplingSettings::logit_bias, {{kLetterB, 90}, {kFirstByte + '}', 80}})
        .set(&DecodeSettings::max_tokens, max_tokens);
  }

  EventLog log_of(GenerateRequest request, bool shows_tokens = false) const {
    EventLog log = {.shows_tokens = shows_tokens};
    ReplyStream(engine, prepare(engine, std::move(request)))
        .run([&](std::size_t /*index*/, const ReplyEvent& event) { std::visit(log, event); });
    return log;
  }

  TinyModel file{
      "llama",
      {{"tokenizer.chat_template",
        "{{ tools }}{% for m in messages %}{{ m.content }}{% for t in m.tool_calls or [] %}"
        "<tool_call>{{ t.function | tojson }}</tool_call>{% endfor %}{% endfor %}<think>"}}};
  Engine engine{file.path().string(), {.threads = 1}};
  std::vector<ChatMessage> messages = {{.role = "user", .content = "a"}};
};

TEST_F(Events, ARawReplyIsOneBlock) {
  EXPECT_EQ(log_of({.prompts = {RawPrompt{"a"}}, .options = always_b(3)}, true).text,
            "S(visible:b.b.b.)F");
  EXPECT_EQ(log_of({.prompts = {RawPrompt{"a"}}, .options = always_b(0)}).text, "SF");
}

TEST_F(Events, ReasoningTheAnswerAndACallAreBlocksOfTheirOwn) {
  Options options = always_b(12).set(&ChatOptions::reasoning_budget, 2);
  EXPECT_EQ(log_of({.prompts = {messages}, .options = options}).text,
            "S(reasoning:bb)(visible:bb)F");
  options.set(&DecodeSettings::max_tokens, 99)
      .set(&ChatOptions::tools,
           JsonValue::parse(R"([{"type": "function", "function": {"name": "f"}}])"))
      .set(&ChatOptions::tool_choice, JsonValue::parse(R"("required")"))
      .set(&ChatOptions::parallel_tool_calls, false);
  EXPECT_EQ(log_of({.prompts = {messages}, .options = options}).text,
            "S(reasoning:bb)(tool_callf:{})C");
}

TEST_F(Events, ATokenThatRepeatsThePromptAddsNoBytes) {
  const EventLog log = log_of({.prompts = {std::vector<Token>{kSpaceA, kFirstByte + ' '}},
                               .options = Options()
                                              .set(&SamplingSettings::logit_bias, {{kSpaceA, 90}})
                                              .set(&DecodeSettings::token_healing, true)
                                              .set(&DecodeSettings::max_tokens, 2)});
  EXPECT_EQ(log.text, "S(visible:a a)F");
  EXPECT_EQ(log.new_bytes, "a a");
}

TEST_F(Events, ACutEndsOneReplyWithAllOfItsText) {
  const Options options = always_b(5).set(&DecodeSettings::stop, {"bbbx"});
  ReplyStream stream(
      engine, prepare(engine, {.prompts = {RawPrompt{"a"}, RawPrompt{"aa"}}, .options = options}));
  std::vector<EventLog> logs(2);
  const std::vector<Reply> replies = stream.run([&](std::size_t index, const ReplyEvent& event) {
    std::visit(logs.at(index), event);
    if (index == 1 && logs[1].new_bytes == "bb") {
      stream.cut(1, "enough");
    }
  });
  EXPECT_EQ(logs[0].text, "S(visible:bbbbb)F");
  EXPECT_EQ(logs[1].text, "S(visible:bb)F") << "the stop string had held both back";
  EXPECT_EQ(replies[1].finish_reason, FinishReason::length);
  EXPECT_EQ(replies[1].warnings, std::vector<std::string>{"the reply ends early: enough"});
  EXPECT_EQ(usage_of(replies).completion_tokens, 7U);
}

}  // namespace
}  // namespace nextok::test
