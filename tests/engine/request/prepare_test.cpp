#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "nextok/engine.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

class Prepare : public testing::Test {
 public:
  [[nodiscard]] PreparedRequest raw(Options options, const RequestPolicy& policy = {}) const {
    return prepare(model, {.prompts = {RawPrompt{"a"}}, .options = std::move(options)}, policy);
  }

  [[nodiscard]] std::string rendered(const std::vector<ChatMessage>& messages, Options options,
                                     const RequestPolicy& policy = {}) const {
    return model.detokenize(
        prepare(model, {.prompts = {messages}, .options = std::move(options)}, policy)
            .request.prompt);
  }

  // The field that the request is refused for.
  [[nodiscard]] std::string refused(GenerateRequest request,
                                    const RequestPolicy& policy = {}) const {
    try {
      prepare(model, std::move(request), policy);
    } catch (const InputError& error) {
      return std::string(error.field());
    }
    return "nothing";
  }

  TinyModel file{
      "llama",
      {{"general.sampling.temp", 0.5F},
       {"general.sampling.top_k", 3U},
       {"tokenizer.chat_template",
        "{{ x }}{{ y }}{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}"}}};
  Model model{file.path().string()};
  ChatMessage question = {.role = "user", .content = "b"};
};

TEST_F(Prepare, AnOptionComesFromTheRequestTheServerOrTheModel) {
  RequestPolicy policy;
  policy.defaults.set(&SamplingSettings::temperature, 2, Source::server)
      .set(&SamplingSettings::top_p, 0.25, Source::server);
  const PreparedRequest prepared = raw(Options().set(&SamplingSettings::temperature, 0), policy);
  const SamplingSettings& sampling = *prepared.request.sampling;
  EXPECT_EQ(sampling.temperature, 0) << "a value that equals the default still counts as given";
  EXPECT_EQ(sampling.top_p, 0.25);
  EXPECT_EQ(sampling.top_k, 3);
  EXPECT_EQ(prepared.settings.source("temperature"), Source::request);
  EXPECT_EQ(prepared.settings.source("top_p"), Source::server);
  EXPECT_EQ(prepared.settings.source("top_k"), Source::model);
  EXPECT_EQ(prepared.settings.source("min_p"), Source::fallback);
  EXPECT_TRUE(prepared.warnings.empty()) << "only what the request gives is warned of";
}

TEST_F(Prepare, DrawsASeedUnlessOneIsGiven) {
  RequestPolicy policy;
  policy.defaults.set(&SamplingSettings::seed, 7, Source::server);
  EXPECT_NE(raw({}).request.sampling->seed, raw({}).request.sampling->seed);
  EXPECT_EQ(raw({}, policy).request.sampling->seed, 7U);
  const PreparedRequest fresh = raw(Options().set(&SamplingSettings::seed, std::nullopt), policy);
  EXPECT_NE(fresh.request.sampling->seed.value_or(7), 7U);
}

TEST_F(Prepare, NothingMayStopAReplyInsideItsJson) {
  Options options;
  options.set(&DecodeSettings::stop, {"}"}).set(&DecodeSettings::stop_at_line_break, true);
  EXPECT_EQ(raw(options).request.settings.stop.size(), 1U);
  options.set(&RequestOptions::json_schema, JsonValue::parse(R"({"type": "object"})"));
  const PreparedRequest prepared = raw(options);
  EXPECT_EQ(prepared.request.settings, DecodeSettings());
  ASSERT_EQ(prepared.warnings.size(), 2U);
  EXPECT_TRUE(prepared.warnings[0].starts_with("stop has no effect"));
}

TEST_F(Prepare, ADefaultFormatGivesWayToTheRequestsOwn) {
  RequestPolicy policy;
  policy.defaults.set(&RequestOptions::json_schema, JsonValue::parse("{}"), Source::server);
  EXPECT_TRUE(raw({}, policy).request.constraints);
  const JsonValue text = JsonValue::parse(R"({"type": "text"})");
  EXPECT_FALSE(
      raw(Options().set(&RequestOptions::response_format, text), policy).request.constraints);
}

TEST_F(Prepare, ADefaultSystemMessageGivesWayAndTemplateVariablesMerge) {
  RequestPolicy policy;
  policy.defaults.set(&ChatOptions::system, "d", Source::server)
      .set(&ChatOptions::chat_template_kwargs, JsonValue::parse(R"({"x": 1, "y": 2})"),
           Source::server);
  EXPECT_EQ(rendered({question}, {}, policy), "<s>▁12[system:d][user:b]");
  EXPECT_EQ(rendered({{.role = "system", .content = "m"}, question}, {}, policy),
            "<s>▁12[system:m][user:b]");
  Options own;
  own.set(&ChatOptions::system, "o")
      .set(&ChatOptions::chat_template_kwargs, JsonValue::parse(R"({"y": 3})"));
  EXPECT_EQ(rendered({question}, own, policy), "<s>▁13[system:o][user:b]");
}

TEST_F(Prepare, SizesTheContextToThePromptUnlessOneIsGiven) {
  const std::vector<Token> prompt(100, kLetterB);
  EXPECT_EQ(prepare(model, {.prompts = {prompt}}).context, 1024U);
  EXPECT_TRUE(throws<ContextExceeded>(
      [&] { return prepare(model, {.prompts = {prompt}}, {.context = 100}); }, {"100 tokens"}));
  const Options keeps = Options().set(&RequestOptions::keep_end, true);
  EXPECT_TRUE(
      prepare(model, {.prompts = {prompt}, .options = keeps}, {.context = 50}).request.keep_end);
  const PreparedRequest cut = raw(Options().set(&DecodeSettings::max_tokens, 9), {.context = 10});
  EXPECT_TRUE(cut.warnings.at(0).starts_with("max_tokens 9 is cut to 8"));
}

TEST_F(Prepare, KeepEndCutsOnlySoMuchText) {
  const GenerateRequest request = {.prompts = {RawPrompt{std::string(50'000, 'b')}},
                                   .options = Options().set(&RequestOptions::keep_end, true)};
  EXPECT_EQ(refused(request, {.limits = {.keep_end_bytes = 50'000}, .context = 50}), "nothing");
  EXPECT_EQ(refused(request, {.limits = {.keep_end_bytes = 49'999}, .context = 50}), "keep_end");
  EXPECT_EQ(refused(request, {.limits = {.keep_end_bytes = 9}, .context = 60'000}), "nothing");
}

TEST_F(Prepare, WarnsOfAnOptionThatThePromptHasNoUseFor) {
  Options options;
  options.set(&RequestOptions::parse_special, true).set(&RequestOptions::allow_unenforced, true);
  const auto warnings =
      prepare(model, {.prompts = {std::vector{question}}, .options = options}).warnings;
  ASSERT_EQ(warnings.size(), 2U);
  EXPECT_TRUE(warnings[0].starts_with("parse_special has no effect"));
  EXPECT_TRUE(warnings[1].starts_with("allow_unenforced has no effect"));
}

TEST_F(Prepare, ARefusalCarriesItsField) {
  const auto with = [](auto field, const auto& value, Prompt prompt = RawPrompt{"a"}) {
    return GenerateRequest{.prompts = {std::move(prompt)}, .options = Options().set(field, value)};
  };
  const std::vector<ChatMessage> messages = {question};
  EXPECT_EQ(refused(with(&SamplingSettings::top_p, 2.0)), "top_p");
  EXPECT_EQ(refused(with(&DecodeSettings::top_logprobs, 2)), "top_logprobs");
  EXPECT_EQ(refused(with(&SamplingSettings::banned_tokens, std::vector<Token>{9999})),
            "banned_tokens");
  EXPECT_EQ(refused(with(&RequestOptions::keep_start, 2U)), "keep_start");
  EXPECT_EQ(refused(with(&RequestOptions::grammar, "root")), "grammar");
  EXPECT_EQ(refused(with(&ChatOptions::system, "s")), "system");

  EXPECT_EQ(refused({.prompts = {JsonValue::parse(R"([{"role": "king"}])")}}), "messages[0].role");
  EXPECT_EQ(refused({.prompts = {messages, messages}}), "messages");
  EXPECT_EQ(refused({.prompts = {std::vector<Token>{9999}}}), "prompt");
  EXPECT_EQ(refused({}), "prompt");
  EXPECT_EQ(refused(with(&DecodeSettings::stop, std::vector<std::string>{"a", "b"}),
                    {.limits = {.stops = 1}}),
            "stop");
}

TEST_F(Prepare, AutocompleteKeepsItsOwnDefaultsAndRefusesWhatItCannotUse) {
  const PreparedCompletion prepared =
      prepare_completion(model, {}, Options().set(&DecodeSettings::token_healing, false));
  EXPECT_EQ(
      prepared.options.settings,
      (DecodeSettings{.max_tokens = 32, .stop_at_line_break = true, .stop_at_sentence_end = true}));
  EXPECT_EQ(prepared.options.sampling->top_k, 3);
  EXPECT_TRUE(throws<SettingError>(
      [&] { return prepare_completion(model, {}, Options().set(&RequestOptions::grammar, "x")); },
      {"grammar", "autocomplete"}));
}

}  // namespace
}  // namespace nextok::test
