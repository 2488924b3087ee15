// banned_strings together with the scheduler, its caches and snapshots.

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "engine/fake_model.h"
#include "engine/replies.h"

namespace nextok::test::banned_strings_test {
namespace {

// Bans pieces of the reply that the request would give, from its very start.
Request banning(std::string_view prompt, std::int64_t max_tokens, std::uint64_t seed) {
  Request request = fake_request(prompt, max_tokens, seed);
  for (int round = 0; round < 2; ++round) {
    const std::string text = fake_reference(request).text;
    for (std::size_t at = 0; at + 4 < text.size(); at += 7) {
      if (const std::string piece = text.substr(at, 3 + at % 2);
          std::ranges::all_of(piece, [](char byte) { return (byte & 0x80) == 0; })) {
        request.settings.banned_strings.push_back(piece);
      }
    }
  }
  return request;
}

const std::vector<FakeModel> kModels = {{}, {.can_trim = false}, {.is_paged = true}};

TEST(EngineBans, EveryCacheAndDrafterGivesTheLoopsReply) {
  for (const FakeModel& model : kModels) {
    const Engine engine = fake_engine(model, {.parallel = 2, .draft_model = "other"});
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      Request request = banning(fake_text(20, seed), 60, seed);
      ASSERT_FALSE(same_reply(fake_reference(request),
                              fake_reference(fake_request(fake_text(20, seed), 60, seed))));
      for (const DraftSource source :
           {DraftSource::none, DraftSource::lookup, DraftSource::model}) {
        request.draft =
            fixed_drafts(source, 3, seed % 2 == 0 ? DraftMode::match : DraftMode::rejection);
        std::vector<std::string> streamed(5);
        const std::vector<Reply> replies = engine.generate(request, 5, [&](const Step& step) {
          streamed[step.choice] += step.text;
          return true;
        });
        for (const Reply& reply : replies) {
          ASSERT_TRUE(same_reply(reply, fake_reference(request, reply.choice))) << seed;
          ASSERT_EQ(streamed[reply.choice], reply.text);
        }
      }
    }
  }
}

TEST(EngineBans, ASnapshotAForkAndATrimGoOnAlikeFromEveryToken) {
  for (const FakeModel& model : kModels) {
    const Engine engine = fake_engine(model);
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      Request request = banning(fake_text(12, seed), 24, seed);
      request.draft = fixed_drafts(seed % 2 == 0 ? DraftSource::none : DraftSource::lookup);
      const DecodeResult wanted = fake_reference(request);
      for (std::size_t tokens = 0; tokens < 24; ++tokens) {
        SCOPED_TRACE(std::to_string(seed) + " " + std::to_string(tokens));
        Sequence sequence = started(engine, request, tokens);
        ASSERT_TRUE(same_reply(sequence.fork().run(), wanted));
        Sequence restored = fake_engine(model).sequence();
        restored.restore(sequence.save());
        ASSERT_TRUE(same_reply(restored.run(), wanted));
        ASSERT_TRUE(same_reply(sequence.run(), wanted));
        sequence.trim(request.prompt.size() + tokens);
        ASSERT_TRUE(same_reply(sequence.run(), wanted));

        Sequence stopped = started(engine, request, tokens);
        const Reply early = stopped.finish();
        ASSERT_EQ(early.tokens.size(), tokens);
        restored.restore(stopped.save());
        ASSERT_TRUE(same_reply(restored.finish(), early));
      }
    }
  }
}

TEST(EngineBans, AStepHasTheRowThatItsTokenWasLastPickedFrom) {
  Request request = banning("the cat", 40, 3);
  request.keep_rows = true;
  std::size_t steps = 0;
  fake_engine().generate(request, [&](const Step& step) {
    Logprobs logprobs;
    raw_logprobs(step.logits, step.token, 0, logprobs);
    EXPECT_NEAR(logprobs.logprob, step.record->raw.logprob, 1e-5) << steps;
    return ++steps != 0;
  });
  EXPECT_EQ(steps, 40U);
}

TEST(EngineBans, AModelThatCannotTrimEvaluatesLittleAgain) {
  Request request = banning("the cat", 400, 1);
  for (const char byte : kFakeAlphabet.substr(0, 27)) {  // So that nearly every token is held.
    request.settings.banned_strings.push_back({byte, '!'});
  }
  request.draft = fixed_drafts(DraftSource::none);
  const Engine trimming = fake_engine();
  const std::size_t needed = trimming.generate(request).evaluated_tokens;
  const Engine recurrent = fake_engine({.can_trim = false});
  const std::size_t evaluated = recurrent.generate(request).evaluated_tokens;
  ASSERT_GT(needed, 430U);
  EXPECT_LT(evaluated, needed + 40 * (needed - 400));
}

}  // namespace
}  // namespace nextok::test::banned_strings_test
