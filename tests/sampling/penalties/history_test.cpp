#include <gtest/gtest.h>

#include <vector>

#include "nextok/sampling.h"
#include "sampling/random_case.h"
#include "support/expect_error.h"

namespace nextok {
namespace {

using test::throws;

TEST(History, PresenceAndFrequencyCountTheReplyOnly) {
  const std::vector<float> row = {2, 3, 0};
  const std::vector<Token> prompt = {1, 1};
  SamplingSettings settings = {.presence_penalty = 2};
  History history(settings, prompt);
  EXPECT_EQ(Sampler(settings).pick(row, {.history = &history}), 1);
  history.push(1);
  EXPECT_EQ(Sampler(settings).pick(row, {.history = &history}), 0);

  settings.penalize_prompt = true;
  history = History(settings, prompt);
  EXPECT_EQ(Sampler(settings).pick(row, {.history = &history}), 0);
}

TEST(History, ItsSizeIsThePosition) {
  const std::vector<float> row(1000);
  const Sampler sampler({.temperature = 1, .seed = 3});
  History history(sampler.settings(), std::vector<Token>{4, 5});
  history.push(6);
  EXPECT_EQ(sampler.pick(row, {.history = &history}), sampler.pick(row, {.position = 3}));
  EXPECT_EQ(history.reply().size(), 1U);
}

TEST(History, RollingBackAndCopyingLeaveNoTrace) {
  test::Random random(11);
  const std::vector<float> row = test::random_row(random, test::Shape::flat, 700);
  for (int round = 0; round < 40; ++round) {
    const Sampler sampler({.temperature = 1,
                           .repetition_penalty = 1.3,
                           .repetition_window = random.one_of<std::int64_t>({-1, 1, 4, 16}),
                           .frequency_penalty = 0.4,
                           .penalty_window = random.one_of<std::int64_t>({-1, 1, 7}),
                           .penalize_prompt = random.one_in(2)});
    const std::vector<Token> prompt(random.below(6), 130);
    History history(sampler.settings(), prompt);
    for (int step = 0; step < 100; ++step) {
      History fork = history;
      fork.push(0);
      if (random.one_in(8)) {
        history.truncate(prompt.size() + random.below(history.reply().size() + 1));
      } else {
        history.push(static_cast<Token>(random.below(14) * 50));
      }
      History rebuilt(sampler.settings(), prompt);
      for (const Token token : history.reply()) {
        rebuilt.push(token);
      }
      ASSERT_EQ(sampler.survivors(row, {.history = &history}),
                sampler.survivors(row, {.history = &rebuilt}));
    }
  }
}

TEST(History, AnIdOutsideTheVocabularyFailsThePickUntilItIsRolledBack) {
  const std::vector<float> row = {0, 1};
  const Sampler sampler({.presence_penalty = 0.5});
  History history(sampler.settings());
  const auto pick = [&] { return sampler.pick(row, {.history = &history}); };
  for (const Token token : {2, -1, 9999999}) {
    history.push(token);
    history.push(0);
    EXPECT_TRUE(throws<InputError>(pick, {"id " + std::to_string(token), "2 tokens"}));
    history.truncate(0);
    EXPECT_EQ(pick(), 1);
  }
}

TEST(History, MisuseIsRefused) {
  History history({}, std::vector<Token>{0, 1});
  EXPECT_TRUE(throws<InputError>([&] { history.truncate(1); }, {"prompt 2"}));
  EXPECT_TRUE(throws<InputError>([&] { history.truncate(3); }, {"to 3 tokens"}));
  EXPECT_TRUE(throws<InputError>(
      [&] {
        return Sampler({.presence_penalty = 1}).pick(std::vector<float>(2), {.history = &history});
      },
      {"other penalty settings"}));
}

}  // namespace
}  // namespace nextok
