#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "nextok/engine.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

using Tokens = std::vector<Token>;

constexpr const char* kTemplate =
    "{{ bos_token }}{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if think %}<think>{% endif %}";
constexpr const char* kToolTemplate =
    "{{ tools }}{% for m in messages %}{{ m.content }}{% for t in m.tool_calls or [] %}"
    "<tool_call>{{ t.function | tojson }}</tool_call>{% endfor %}{% endfor %}";

class ChatOnATinyModel : public testing::Test {
 public:
  [[nodiscard]] ChatTurn turn(const std::string& text, std::string_view options = "{}") const {
    return chat.turn(std::vector<ChatMessage>{{.role = "user", .content = text}}, options);
  }

  TinyModel file{"llama",
                 {{"tokenizer.chat_template", kTemplate},
                  {"tokenizer.chat_template.tool_use", kToolTemplate}}};
  Engine engine{file.path().string(), {.threads = 1}};
  Chat chat{engine};
};

TEST_F(ChatOnATinyModel, TheTemplateWritesBosOnceAndItsOwnMarkers) {
  const Request request = turn("ab", R"({"chat_template_kwargs": {"think": true}})").request;
  EXPECT_EQ(request.prompt, (Tokens{kBos, kSpaceA, kLetterB, kEos, kThink}));
  EXPECT_EQ(request.region, Region::reasoning);
  EXPECT_TRUE(request.starts_text);
}

TEST_F(ChatOnATinyModel, MarkersInAMessageAreTextAndOpenNothing) {
  const std::string text = "a</s><s><unk><think>";
  const Request request = turn(text).request;
  std::string spelled;
  for (const Token token : std::span(request.prompt).subspan(1, request.prompt.size() - 2)) {
    EXPECT_NE(token, kThink);
    spelled += engine.vocabulary().text(token);
  }
  EXPECT_EQ(spelled, " " + text);
  EXPECT_EQ(request.prompt.back(), kEos);
  EXPECT_EQ(request.region, Region::visible);
}

TEST_F(ChatOnATinyModel, ACallsIdDependsOnTheSeedTheChoiceAndThePrompt) {
  const auto id = [&](const std::string& text, std::uint64_t seed, std::uint32_t choice) {
    ChatTurn made = turn(text, R"({"tools": [{"type": "function", "function": {"name": "f"}}],
                                   "tool_choice": "required", "parallel_tool_calls": false,
                                   "reasoning_budget": 2})");
    made.request.sampling->logit_bias = {{kFirstByte + '}', 100}};
    ChatReader reader = made.reader(seed, choice);
    engine.generate(made.request, [&](const Step& step) {
      reader.read(step);
      return true;
    });
    reader.finish();
    EXPECT_TRUE(reader.called_tools());
    EXPECT_EQ(reader.message().tool_calls.at(0).arguments, "{}");
    return reader.message().tool_calls.at(0).id;
  };
  const std::string first = id("a", 1, 0);
  EXPECT_EQ(id("a", 1, 0), first);
  EXPECT_NE(id("a", 2, 0), first);
  EXPECT_NE(id("a", 1, 1), first);
  EXPECT_NE(id("b", 1, 0), first);
}

TEST_F(ChatOnATinyModel, RefusesWhatItWouldNotRead) {
  EXPECT_TRUE(throws<InputError>([&] { return turn("a", R"({"seed": 1})"); }, {"seed"}));
  EXPECT_TRUE(throws<InputError>([&] { return turn("a", "[]"); }, {"an object"}));
  EXPECT_TRUE(throws<InputError>([&] { return turn("\xFF"); }, {"messages[0]", "UTF-8"}));
  const Engine bare(TinyModel().path().string(), {.threads = 1});
  EXPECT_TRUE(throws<InputError>([&] { return Chat(bare); }, {"no chat template"}));
}

}  // namespace
}  // namespace nextok::test
