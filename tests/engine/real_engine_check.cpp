// The checks that need a trained model. NEXTOK_TEST_GGUF names its file, NEXTOK_TEST_DRAFT another
// quantisation of it, and NEXTOK_TEST_PROMPTS how many of the prompts to use.

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <future>

#include "engine/replies.h"

namespace nextok::test {
namespace {

constexpr std::array<std::string_view, 20> kPrompts = {
    "red, green, blue, red, green, blue, red,",
    "def add(a, b):\n    return a + b\n\ndef sub(a, b):\n",
    "The capital of France is",
    "Once upon a time, a fox met a crow. The fox",
    "1, 2, 3, 4, 1, 2, 3, 4, 1,",
    "Dear Sam,\nThank you for",
    "for i in range(10):\n    print(i)\nfor j in",
    "Water boils at",
    "Q: What is two plus two?\nA: Four.\nQ: What is",
    R"({"name": "Ada", "age": 36}, {"name":)",
    "She sells sea shells by the sea shore. She",
    "The three primary colours are",
    "SELECT name FROM users WHERE",
    "Le chat est sur la table. Le chien",
    "To make tea, first",
    "Monday, Tuesday, Wednesday,",
    "<ul><li>one</li><li>two</li>",
    "It was the best day of the year, it was",
    "import os\nimport sys\nimport",
    "A café in Zürich serves a café"};

std::string setting(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr) {
    throw Error(variable + " is not set");
  }
  return value;
}

Engine open(const std::string& draft_model = "") {
  return Engine(setting("NEXTOK_TEST_GGUF"),
                {.runtime = "native", .context = 256, .parallel = 8, .draft_model = draft_model});
}

Request request_for(const Engine& engine, std::size_t prompt, bool greedy) {
  return {.prompt = engine.tokenize(kPrompts.at(prompt)),
          .sampling = SamplingSettings{.temperature = greedy ? 0 : 0.7,
                                       .top_p = 0.9,
                                       .repetition_penalty = 1.05,
                                       .presence_penalty = 0.1,
                                       .frequency_penalty = 0.1,
                                       .seed = prompt,
                                       .draw = prompt % 2 == 0 ? Draw::cdf : Draw::gumbel},
          .settings = {.max_tokens = 12, .logprob_level = LogprobLevel::tokens, .top_logprobs = 3},
          .draft = DraftOptions{.source = DraftSource::none}};
}

std::vector<Reply> together(const Engine& engine, const std::vector<Request>& requests) {
  std::vector<std::future<Reply>> running;
  running.reserve(requests.size());
  for (const Request& request : requests) {
    running.push_back(std::async(std::launch::async, [&] { return engine.generate(request); }));
  }
  std::vector<Reply> replies;
  replies.reserve(requests.size());
  for (std::future<Reply>& reply : running) {
    replies.push_back(reply.get());
  }
  return replies;
}

TEST(RealEngine, InterleavedRepliesAreThoseGivenAlone) {
  const Engine engine = open();
  std::vector<Request> requests;
  requests.reserve(10);
  for (std::size_t prompt = 0; prompt < 10; ++prompt) {
    requests.push_back(request_for(engine, prompt, false));
  }
  const std::vector<Reply> replies = together(engine, requests);
  const EngineCounters counters = engine.counters();
  EXPECT_LT(counters.steps, counters.generated_tokens / 2);
  const Engine alone = open();
  for (std::size_t index = 0; index < requests.size(); ++index) {
    EXPECT_TRUE(same_reply(replies[index], alone.generate(requests[index]))) << index;
  }
}

TEST(RealEngine, DraftsLeaveTokensAndLogprobsAsTheyWere) {
  const Engine engine = open(setting("NEXTOK_TEST_DRAFT"));
  std::array<std::size_t, 2> drafted = {};
  std::array<std::size_t, 2> accepted = {};
  for (std::size_t index = 0; index < 2 * std::stoul(setting("NEXTOK_TEST_PROMPTS")); ++index) {
    Request request = request_for(engine, index / 2, index % 2 == 0);
    const Reply plain = engine.generate(request);
    std::vector<Request> requests;
    for (const std::size_t length : {1U, 2U, 3U, 8U}) {
      // Lookup draws no numbers, so both modes are the same to it.
      for (const DraftOptions& draft :
           {fixed_drafts(DraftSource::lookup, length), fixed_drafts(DraftSource::model, length),
            fixed_drafts(DraftSource::model, length, DraftMode::coupled)}) {
        request.draft = draft;
        requests.push_back(request);
      }
    }
    const std::vector<Reply> replies = together(engine, requests);
    for (std::size_t at = 0; at < replies.size(); ++at) {
      EXPECT_TRUE(same_reply(replies[at], plain)) << kPrompts.at(index / 2) << ", case " << at;
      drafted.at(at % 3 == 0 ? 0 : 1) += replies[at].drafted;
      accepted.at(at % 3 == 0 ? 0 : 1) += replies[at].accepted;
    }
  }
  for (const std::size_t drafter : {0U, 1U}) {
    EXPECT_GT(accepted.at(drafter), 0);
    EXPECT_LT(accepted.at(drafter), drafted.at(drafter));
  }
}

}  // namespace
}  // namespace nextok::test
