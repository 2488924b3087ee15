#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>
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

Model model_under(const std::string& source, const Metadata& extra = {}) {
  return Model(TinyModel("llama", extra).path().string(), {.chat_template = source});
}

Tokens prompt_of(const Model& model, const std::vector<ChatMessage>& messages,
                 std::size_t context = SIZE_MAX, const Options& options = {}) {
  return prepare(model, {.prompts = {messages}, .options = options}, {.context = context})
      .request.prompt;
}

Tokens prompt_under(const std::string& source, const Metadata& extra = {}) {
  return prompt_of(model_under(source, extra), {{.role = "user", .content = "a"}});
}

TEST(ChatPrompt, HasOneStartTokenIfTheModelWantsOne) {
  const std::string text = "{{ messages[0].content }}";
  EXPECT_EQ(prompt_under(text), (Tokens{kBos, kSpaceA}));
  EXPECT_EQ(prompt_under("<s>" + text), (Tokens{kBos, kSpaceA}));
  EXPECT_EQ(prompt_under("<s>{{ bos_token }}" + text), (Tokens{kBos, kSpaceA}));
  EXPECT_EQ(prompt_under("<think><s>" + text), (Tokens{kThink, kBos, kSpaceA}));
  EXPECT_EQ(prompt_under(text, {{"tokenizer.ggml.add_bos_token", false}}), Tokens{kSpaceA});
  EXPECT_EQ(prompt_under(text + "</s>", {{"tokenizer.ggml.bos_token_id", std::uint32_t{kEos}}}),
            (Tokens{kEos, kSpaceA, kEos}));
}

// It opens a call with the start token.
constexpr const char* kControlTemplate =
    "{{ tools }}{% for m in messages %}{{ m.content }}{% for t in m.tool_calls or [] %}"
    "<s>{{ t.function | tojson }}</tool_call>{% endfor %}{% endfor %}";

TEST(ChatVocabulary, ASnapshotOpensUnderATemplateThatMasksItsTokens) {
  const TinyModel file;
  const Engine first(file.path().string(), {.threads = 1, .chat_template = kControlTemplate});
  Sequence saved = first.sequence();
  saved.feed({.prompt = {kBos, kSpaceA},
              .sampling = SamplingSettings{.logit_bias = {{kBos, 100}}},
              .settings = {.max_tokens = 3}});
  EXPECT_EQ(saved.next().value().token, kBos);
  const Engine second(file.path().string(), {.threads = 1});
  Sequence restored = second.sequence();
  restored.restore(saved.save());
  EXPECT_EQ(restored.tokens(), saved.tokens());
  EXPECT_NE(restored.next().value().token, kBos);
}

TEST(ChatVocabulary, HasTheControlTokensThatTheTemplateWritesInAReply) {
  EXPECT_EQ(model_under(kToolTemplate).vocabulary().kind(kBos), TokenKind::control);
  const Model model = model_under(kControlTemplate);
  EXPECT_TRUE(model.vocabulary().is_marker(kBos));
  EXPECT_EQ(model.vocabulary().kind(kBos), TokenKind::text);
  EXPECT_TRUE(model.info().reply_format.starts_with("derived from the chat template. A call: <s>"));
}

TEST(ChatPrompt, HasTheUnknownTokenUnlessTheRequestReplacesIt) {
  const Model model = model_under("{{ unk_token }}", {{"tokenizer.ggml.unknown_token_id", 0U}});
  const ChatMessage message = {.role = "user", .content = "a"};
  EXPECT_EQ(prompt_of(model, {message}), (Tokens{kBos, 0}));
  EXPECT_EQ(prompt_of(model, {message}, SIZE_MAX,
                      Options().set(&ChatOptions::chat_template_kwargs,
                                    JsonValue::parse(R"({"unk_token": "a"})"))),
            (Tokens{kBos, kSpaceA}));
}

TEST(ChatPrompt, OnlyTheRenderedTextCountsAgainstTheContext) {
  const Model model = model_under("{% for m in messages %}{{ m.content }}{% endfor %}");
  const std::string text(400000, 'b');
  std::vector<ChatMessage> messages = {
      {.role = "assistant", .content = "a", .reasoning_content = text}};
  EXPECT_EQ(prompt_of(model, messages, 64), (Tokens{kBos, kSpaceA}));
  messages[0].content = text;
  EXPECT_TRUE(
      throws<ContextExceeded>([&] { return prompt_of(model, messages, 64); }, {"at least", "64"}));
}

TEST(ChatPrompt, TakesThousandsOfMessagesUpToALimit) {
  const Model model = model_under(kTemplate);
  std::vector<ChatMessage> messages(16384, {.role = "user", .content = "a"});
  messages[0].content = "<s>";  // A marker in a message takes the slower way.
  const Tokens prompt = prompt_of(model, messages);
  EXPECT_EQ(std::ranges::count(prompt, kEos), 16384);
  EXPECT_EQ(std::ranges::count(prompt, kBos), 1);
  messages.push_back(messages.back());
  EXPECT_TRUE(throws<InputError>([&] { return prompt_of(model, messages); },
                                 {"messages", "at most 16384", "16385"}));
}

TEST(ChatPrompt, RenderingStopsWhenCancelled) {
  const std::atomic<bool> cancel = true;
  const ChatMessage message = {.role = "user", .content = "stop"};
  // Were the template to run on, its error would come before the tokenizer saw the flag.
  const Model model = model_under(
      "{% if messages[0].content == 'stop' %}{{ raise_exception('ran on') }}{% endif %}");
  EXPECT_TRUE(throws<Cancelled>(
      [&] { return prepare(model, {.prompts = {std::vector{message}}, .cancel = &cancel}); }, {}));
}

}  // namespace
}  // namespace nextok::test
