#include "engine/scheduler/reply_group.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "engine/fake_model.h"
#include "engine/replies.h"
#include "nextok/error.h"

namespace nextok::test {
namespace {

// Each prompt token's scores, from a request whose prompt ends before it and which must pick it.
std::vector<TokenScores> scores_by_picking(const Request& scored) {
  const Engine engine = fake_engine();
  std::vector<TokenScores> scores;
  for (auto token = scored.prompt.begin() + 1; token != scored.prompt.end(); ++token) {
    const Request request = {
        .prompt = {scored.prompt.begin(), token},
        .sampling = SamplingSettings{.logit_bias = {{*token, 100}}},
        .settings = {.max_tokens = 1, .logprob_level = LogprobLevel::tokens, .top_logprobs = 2}};
    scores.push_back(engine.generate(request).logprobs.value().tokens.at(0).raw);
  }
  return scores;
}

testing::AssertionResult same_scores(const PromptLogprobs& got,
                                     const std::vector<TokenScores>& wanted) {
  const auto close = [](const TokenScores& one, const TokenScores& other) {
    return std::abs(one.logprob - other.logprob) < 1e-5 &&
           std::ranges::equal(one.alternatives, other.alternatives, {}, &Alternative::bytes,
                              &Alternative::bytes);
  };
  return testing::AssertionResult(got && std::ranges::equal(*got, wanted, close));
}

TEST(PromptLogprobs, AreRightWhateverIsCachedDraftedOrAskedNext) {
  Request request = fake_request(fake_text(300, 1));
  request.prompt_logprobs = 2;
  const std::vector<TokenScores> wanted = scores_by_picking(request);
  for (const bool can_trim : {true, false}) {
    for (const std::size_t chunk : {1U, 7U, 512U}) {
      const Engine engine = fake_engine(
          {.can_trim = can_trim},
          {.parallel = 2, .prefill_chunk = chunk, .draft = fixed_drafts(DraftSource::lookup)});
      for (const std::int64_t max_tokens : {8, 0, 1}) {
        request.settings.max_tokens = max_tokens;
        const auto on_step = [&](const Step& step) {
          EXPECT_TRUE(same_scores(step.prompt_logprobs, wanted));
          return true;
        };
        for (const Reply& reply : engine.generate(request, 3, on_step)) {
          EXPECT_TRUE(same_scores(reply.prompt_logprobs, wanted)) << chunk << " " << max_tokens;
          EXPECT_TRUE(same_reply(reply, fake_reference(request, reply.choice)));
        }
      }
      EXPECT_TRUE(same_scores(started(engine, request, 0).run().prompt_logprobs, wanted));
    }
  }
}

TEST(PromptLogprobs, TakeFewRowsAStepAndLeaveTheCacheToOthers) {
  std::size_t most_rows = 0;
  const auto watch = [&](std::span<const runtime::Feed> feeds) {
    most_rows = std::max(most_rows, feeds.front().logit_rows);
  };
  const Engine engine = fake_engine({.before_step = watch}, {.prefill_chunk = 512});
  Request request = fake_request(fake_text(400, 2), 1);
  request.prompt_logprobs = 0;
  EXPECT_EQ(engine.generate(request).evaluated_tokens, request.prompt.size());
  EXPECT_EQ(most_rows, 64U);

  request.prompt_logprobs.reset();
  const Reply plain = engine.generate(request);
  EXPECT_EQ(plain.cached_tokens, request.prompt.size() - 1);
  EXPECT_EQ(plain.prompt_logprobs, nullptr);

  request.prompt_logprobs = 21;
  EXPECT_THROW(engine.generate(request), SettingError);
}

TEST(ReplyGroup, DecodesItsPromptsTogetherAndEachAsAlone) {
  const Engine engine = fake_engine({}, {.parallel = 6, .draft = {.source = DraftSource::none}});
  const std::vector requests = {fake_request("abc"), fake_request("xy z"), fake_request("q")};
  std::vector<std::string> texts(6);
  const std::vector<Reply> replies =
      engine::ReplyGroup(engine, requests, 2).run([&](std::size_t index, const Step& step) {
        texts.at(index) += step.text;
        return true;
      });
  ASSERT_EQ(replies.size(), 6U);
  for (std::uint32_t index = 0; index < 6; ++index) {
    EXPECT_TRUE(same_reply(replies[index], fake_reference(requests[index / 2], index % 2)));
    EXPECT_EQ(texts[index], replies[index].text);
  }
  EXPECT_LE(engine.counters().steps, 25U);
}

// Most of these choices wait for a cache, and are built again from their first pick.
TEST(ReplyGroup, AServersRepliesAreTheSameWithTheirRecordsInTheStepsAlone) {
  const Engine engine =
      fake_engine({}, {.parallel = 2, .draft = fixed_drafts(DraftSource::lookup)});
  Request request = fake_request("abcabc");
  request.settings.logprob_level = LogprobLevel::tokens;
  request.settings.top_logprobs = 3;
  const std::vector prompts = {request.prompt, fake_request("xy z").prompt};
  std::vector<std::vector<TokenRecord>> records(8);
  std::vector<std::string> texts(8);
  std::vector<Reply> replies =
      engine::ReplyGroup(engine, request, prompts, 4).run([&](std::size_t index, const Step& step) {
        records.at(index).push_back(step.record.value());
        texts.at(index) += step.text;
        return true;
      });
  for (std::uint32_t index = 0; index < 8; ++index) {
    EXPECT_TRUE(std::exchange(replies[index].logprobs.value().tokens, records[index]).empty());
    request.prompt = prompts[index / 4];
    EXPECT_TRUE(same_reply(replies[index], fake_reference(request, index % 4)));
    EXPECT_EQ(texts[index], replies[index].text);
  }
}

TEST(ReplyGroup, RefusesABadPromptBeforeAnyWork) {
  const Engine engine = fake_engine();
  const std::vector requests = {fake_request("abc"), Request{.prompt = {9999}}};
  EXPECT_THROW(engine::ReplyGroup(engine, requests, 1), InputError);
  EXPECT_EQ(engine.counters().steps, 0U);
}

TEST(ReplyGroup, GivesTheEndTokenARecord) {
  Request request = fake_request("abc");
  request.sampling = SamplingSettings{.logit_bias = {{kFakeEnd, 100}}};
  request.settings.ignore_eos = false;
  const Step step = started(fake_engine(), request, 0).next().value();
  EXPECT_TRUE(step.ends);
  EXPECT_EQ(step.record.value().token, kFakeEnd);
  EXPECT_LT(step.record.value().raw.logprob, 0);
}

}  // namespace
}  // namespace nextok::test
