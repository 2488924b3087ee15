#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "nextok/engine.h"
#include "runtime/tiny_family.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"

namespace nextok::test::score_test {
namespace {

using Texts = std::vector<std::string>;

constexpr const char* kTurns = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}";

Scores scores_of(const Engine& engine, Prompt prompt, Texts candidates, Options options = {}) {
  return score(engine, prepare_scores(engine.model(), {std::move(prompt), std::move(candidates),
                                                       std::move(options)}));
}

// The logprobs of a text's tokens after the first, as `echo` lists them.
std::vector<double> echo(const Engine& engine, const std::string& text) {
  Request request = engine.request(text);
  request.prompt_logprobs = 0;
  const Reply reply = engine.prefill(request);
  std::vector<double> logprobs;
  for (const TokenScores& scores : *reply.prompt_logprobs) {
    logprobs.push_back(scores.logprob);
  }
  return logprobs;
}

void expect_as_echo(const Engine& engine, const std::string& prompt, const Texts& candidates,
                    double tolerance = 0) {
  const Scores scores = scores_of(engine, RawPrompt{prompt}, candidates);
  ASSERT_EQ(scores.candidates.size(), candidates.size());
  std::vector<double> totals;
  for (const Score& each : scores.candidates) {
    EXPECT_EQ(each.text, candidates[totals.size()]);
    const std::vector<double> all = echo(engine, prompt + each.text);
    const auto own = all.end() - std::ssize(each.tokens);
    EXPECT_NEAR(each.logprob, std::accumulate(own, all.end(), 0.0), tolerance) << each.text;
    totals.push_back(std::accumulate(all.begin(), all.end(), 0.0));
  }
  double sum = 0;
  for (const double total : totals) {
    sum += std::exp(total - totals.front());
  }
  for (std::size_t index = 0; index < totals.size(); ++index) {
    EXPECT_NEAR(std::log(scores.candidates[index].probability * sum),
                totals[index] - totals.front(), 1e-9 + tolerance);
  }
}

class Scoring : public testing::Test {
 public:
  [[nodiscard]] Engine open(const std::string& chat_template = kTurns) const {
    return Engine(file.path().string(),
                  {.threads = 1, .parallel = 2, .chat_template = chat_template});
  }

  TinyModel file;
  Engine engine = open();
  std::string text = std::string(200, 'c');
};

TEST_F(Scoring, EqualsThePromptsLogprobsBitForBit) {
  const Texts candidates = {"d", "de", "def", "dx", "e", "xyz", std::string(70, 'f'), "é"};
  expect_as_echo(engine, text, candidates);
  expect_as_echo(engine, text, {"alone"});
  expect_as_echo(engine, "", {"a", "cd"});
}

TEST_F(Scoring, WorksOnModelsThatForget) {
  for (const char* architecture : {"gemma3", "lfm2", "qwen35"}) {
    SCOPED_TRACE(architecture);
    const TinyFamily family(architecture);
    const Engine other(family.write().string(), {.threads = 1, .parallel = 2});
    const Texts candidates = {"d", std::string(90, 'e'), "fg", std::string(90, 'h'),
                              std::string(90, 'i')};
    const Scores scores = scores_of(other, RawPrompt{text}, candidates);
    EXPECT_EQ(scores.evaluated_tokens, scores.prompt_tokens - 1 + 90 + 90 + 90 + 2);
    expect_as_echo(other, text, candidates);
  }
}

TEST_F(Scoring, WorksOnLlamaCppWithOneCache) {
  SKIP_WITHOUT_LLAMA_CPP();
  const Engine other(file.path().string(), {.runtime = "llamacpp", .threads = 1, .parallel = 1});
  expect_as_echo(other, text, {"d", "ef", "ghi"}, 0.05);
}

TEST_F(Scoring, ACandidateMayMergeWithThePromptsEnd) {
  const Scores scores = scores_of(engine, RawPrompt{"c "}, {"ab", "d"});
  EXPECT_EQ(scores.candidates[0].tokens, (std::vector{kSpaceA, kLetterB}));
  EXPECT_EQ(scores.candidates[1].tokens, std::vector{kFirstByte + 'd'});
  EXPECT_EQ(scores.candidates[1].logprob,
            scores_of(engine, RawPrompt{"c "}, {"d"}).candidates[0].logprob);
  expect_as_echo(engine, "c ", {"ab", "d"});
  EXPECT_EQ(prepare_scores(engine.model(), {RawPrompt{"c "}, {"ab", "d"}}).warnings.size(), 1U);
  EXPECT_EQ(prepare_scores(engine.model(), {RawPrompt{"c "}, {"ab", "a"}}).warnings.size(), 0U);
}

TEST_F(Scoring, EvaluatesThePromptOnce) {
  const Scores letters = scores_of(engine, RawPrompt{text}, {"d", "e", "f", "g", "h"});
  EXPECT_EQ(letters.evaluated_tokens, letters.prompt_tokens) << "all come from one row";

  const Texts words = {"dx", "ex", "fx", "gx", "hx"};
  const Scores again = scores_of(engine, RawPrompt{text}, words);
  EXPECT_EQ(again.cached_tokens, again.prompt_tokens - 1);
  EXPECT_EQ(again.evaluated_tokens, 2 * words.size());
}

TEST_F(Scoring, KeepsToItsCacheScope) {
  const Texts words = {"dx", "ex", "fx", "gx", "hx"};
  const auto with = [&](const Options& options) {
    return scores_of(engine, RawPrompt{text}, words, options);
  };
  const Scores unkept = with(Options().set(&RequestOptions::cache_prompt, false));
  EXPECT_EQ(unkept.evaluated_tokens, unkept.prompt_tokens - 1 + 2 * words.size());
  EXPECT_EQ(with({}).cached_tokens, 0U);
  EXPECT_EQ(with(Options().set(&RequestOptions::cache_prompt, false)).cached_tokens, 0U);
  EXPECT_EQ(with(Options().set(&RequestOptions::cache_scope, "a")).cached_tokens, 0U);
  EXPECT_NE(with(Options().set(&RequestOptions::cache_scope, "a")).cached_tokens, 0U);
}

TEST_F(Scoring, ACandidateIsTheAnswerAndNotTheReasoning) {
  const std::vector<ChatMessage> question = {{.role = "user", .content = "q"}};
  const auto whole = [&](const Engine& model) {
    return model.model().detokenize(
        prepare_scores(model.model(), {question, {"yes"}}).candidates[0].tokens);
  };
  // A template with this text before a finished answer, and this at the start of a new turn.
  const auto turn = [&](const std::string& finished, const std::string& opened) {
    std::string spelled = whole(
        open("{% for m in messages %}[{{ m.role }}:{% if m.role == 'assistant' %}" + finished +
             "{% endif %}{{ m.content }}]{% endfor %}{% if add_generation_prompt %}[assistant:" +
             opened + "{% endif %}"));
    std::erase_if(spelled, [](char byte) { return (byte & 0x80) != 0; });  // SentencePiece's space.
    return spelled.substr(spelled.find("[assistant:") + 11);
  };
  const std::string thought = "<think>{{ m.reasoning_content }}</think>";
  EXPECT_EQ(turn("", ">"), ">yes");
  EXPECT_EQ(turn(thought, "<think>"), "<think></think>yes");
  EXPECT_EQ(turn(thought, ""), "<think></think>yes");
  EXPECT_EQ(turn("", "<think>"), "yes");
  EXPECT_EQ(turn("", "<think></think>"), "<think></think>yes");
}

TEST_F(Scoring, AMarkerInAnAnswerStaysText) {
  const std::vector<ChatMessage> question = {{.role = "user", .content = "q"}};
  EXPECT_EQ(scores_of(engine, question, {"</s>"}).candidates[0].tokens.size(), 4U);
  EXPECT_EQ(scores_of(engine, RawPrompt{"q"}, {"</s>"}).candidates[0].tokens, std::vector{kEos});
}

TEST_F(Scoring, RefusesBadCandidatesByName) {
  const auto refuses = [&](const Texts& candidates, std::string_view words,
                           const RequestLimits& limits = {}) {
    return throws<InputError>(
        [&] {
          return prepare_scores(engine.model(), {RawPrompt{text}, candidates}, {.limits = limits});
        },
        {words});
  };
  EXPECT_TRUE(refuses({}, "from 1 to 1024 texts, not 0"));
  EXPECT_TRUE(refuses(Texts(1025, "d"), "not 1025"));
  EXPECT_TRUE(refuses({"d", ""}, "candidates[1] is empty"));
  EXPECT_TRUE(refuses({"d", "e", "d"}, "candidates[2] repeats candidates[0]"));
  EXPECT_TRUE(refuses({"\xFF"}, "candidates[0] is not UTF-8"));
  EXPECT_TRUE(refuses({"d", std::string(900, 'e')}, "candidates[1] and the prompt have more"));
  EXPECT_TRUE(refuses({"d", "e"}, "more than 300 tokens", {.choice_prompt_tokens = 300}));
  EXPECT_TRUE(refuses({"dd", "ee"}, "more than 3 tokens", {.reply_tokens = 3}));
}

TEST_F(Scoring, NamesTheOptionsThatItIgnores) {
  RequestPolicy policy;
  policy.defaults.set(&SamplingSettings::top_k, 3, Source::server)
      .set(&ChatOptions::system, "s", Source::server);
  const Options hot = Options().set(&SamplingSettings::temperature, 2);
  EXPECT_EQ(prepare_scores(engine.model(), {RawPrompt{"c"}, {"d"}, hot}, policy).warnings,
            Texts{"temperature has no effect: it cannot apply to scores"});
  EXPECT_TRUE(throws<SettingError>(
      [&] {
        return scores_of(engine, RawPrompt{"c"}, {"d"}, Options().set(&ChatOptions::system, "s"));
      },
      {"system needs the chat template"}));
}

TEST_F(Scoring, CanBeCancelled) {
  std::atomic<bool> cancel = false;
  const PreparedScores prepared = prepare_scores(
      engine.model(), {.prompt = RawPrompt{text}, .candidates = {"dx", "ex"}, .cancel = &cancel});
  cancel = true;
  EXPECT_THROW(score(engine, prepared), Cancelled);
  cancel = false;
  EXPECT_EQ(score(engine, prepared).candidates.size(), 2U);
}

}  // namespace
}  // namespace nextok::test::score_test
