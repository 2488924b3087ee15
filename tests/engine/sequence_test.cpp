#include <gtest/gtest.h>

#include <algorithm>

#include "engine/fake_model.h"
#include "engine/replies.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

// Each test runs on a model that can trim, and on one that cannot.
class Sequences : public testing::TestWithParam<bool> {
 protected:
  [[nodiscard]] static Engine make(const EngineOptions& options = {}, std::size_t context = 512) {
    return fake_engine({.can_trim = GetParam(), .context = context}, options);
  }
};

TEST_P(Sequences, StreamWhatPlainDecodingGives) {
  const Request request = fake_request(fake_text(300, 1));
  std::string text;
  std::vector<TokenRecord> records;
  std::vector<std::optional<FinishReason>> reasons;
  const Reply reply = make().generate(request, [&](const Step& step) {
    text += step.text;
    records.push_back(step.record.value());
    reasons.push_back(step.finish_reason);
    return true;
  });
  EXPECT_TRUE(same_reply(reply, fake_reference(request)));
  EXPECT_EQ(text, reply.text);
  EXPECT_EQ(records, reply.logprobs.value().tokens);
  EXPECT_EQ(reasons.back(), FinishReason::length);
  EXPECT_EQ(std::ranges::count(reasons, std::optional<FinishReason>()), 23);
  EXPECT_EQ(reply.evaluated_tokens, request.prompt.size() + 23);
}

TEST_P(Sequences, GiveTheSameInterleavedOverTooFewCaches) {
  const Engine engine = make({.parallel = 2});
  std::vector<Sequence> sequences;
  sequences.reserve(5);
  for (std::uint64_t index = 0; index < 5; ++index) {
    sequences.push_back(started(engine, fake_request(fake_text(40, index % 3), 12, index), 0));
  }
  for (int round = 0; round < 12; ++round) {
    for (Sequence& sequence : sequences) {
      EXPECT_TRUE(sequence.next());
    }
  }
  for (std::uint64_t index = 0; index < 5; ++index) {
    EXPECT_FALSE(sequences[index].next());
    EXPECT_TRUE(same_reply(sequences[index].finish(),
                           fake_reference(fake_request(fake_text(40, index % 3), 12, index))));
  }
}

TEST_P(Sequences, EvaluateOneTokenForEachThatIsAskedFor) {
  const Engine engine = make({.idle_cache_bytes = 0});
  const Request request = fake_request(fake_text(40, 1));
  const Sequence sequence = started(engine, request, 10);
  EXPECT_EQ(engine.counters().evaluated_tokens, request.prompt.size() + 9);
  EXPECT_EQ(sequence.tokens().size(), request.prompt.size() + 10);
}

TEST_P(Sequences, HandOutTheEndTokenAsAStepOfItsOwn) {
  Request request = fake_request("the cat");
  const std::vector<Token> tokens = fake_reference(request).tokens;
  request.settings.stop_token_ids = {tokens[2]};
  const DecodeResult wanted = fake_reference(request);
  Sequence sequence = started(make(), request, wanted.tokens.size());
  const Step last = sequence.next().value();
  EXPECT_TRUE(last.ends);
  EXPECT_EQ(last.token, tokens[2]);
  EXPECT_EQ(last.finish_reason, FinishReason::end_token);
  EXPECT_FALSE(sequence.next());
  EXPECT_EQ(sequence.tokens().size(), request.prompt.size() + wanted.tokens.size());
}

TEST_P(Sequences, GoOnTheSameAfterATrimIntoTheReply) {
  const Request request = fake_request(fake_text(40, 2));
  Sequence sequence = started(make(), request, 24);
  sequence.trim(request.prompt.size() + 5);
  EXPECT_EQ(sequence.tokens().size(), request.prompt.size() + 5);
  EXPECT_TRUE(same_reply(sequence.run(), fake_reference(request)));
}

TEST_P(Sequences, StartANewReplyAfterATrimIntoThePrompt) {
  Request request = fake_request(fake_text(40, 2));
  Sequence sequence = started(make(), request, 4);
  EXPECT_TRUE(throws<InputError>([&] { sequence.trim(99); }, {"trim", "99"}));
  EXPECT_TRUE(throws<InputError>([&] { sequence.trim(0); }, {"trim", "not 0"}));
  sequence.trim(11);
  request.prompt.resize(11);
  EXPECT_EQ(sequence.tokens(), request.prompt);
  EXPECT_TRUE(same_reply(sequence.run(), fake_reference(request)));
}

TEST_P(Sequences, ForkWithoutEvaluatingAgain) {
  const Engine engine = make();
  const Request request = fake_request(fake_text(100, 3));
  Sequence original = started(engine, request, 6);
  const Reply copy = original.fork().run();
  EXPECT_EQ(copy.evaluated_tokens, 18);
  EXPECT_TRUE(same_reply(copy, fake_reference(request)));
  EXPECT_TRUE(same_reply(original.run(), copy));
  EXPECT_EQ(engine.counters().evaluated_tokens, request.prompt.size() + 5 + 18 + 18);
}

TEST_P(Sequences, ForkIntoAnotherChoice) {
  const Request request = fake_request(fake_text(100, 3));
  const Reply other = started(make(), request, 0).fork(2).run();
  EXPECT_TRUE(same_reply(other, fake_reference(request, 2)));
  EXPECT_NE(other.tokens, fake_reference(request).tokens);
}

TEST_P(Sequences, ShareOnePrefillAndEachStepAmongChoices) {
  const Engine engine = make({.checkpoints = 0});
  const Request request = fake_request(fake_text(100, 4));
  const std::vector<Reply> replies = engine.generate(request, 4);
  for (std::uint32_t choice = 0; choice < 4; ++choice) {
    EXPECT_TRUE(same_reply(replies.at(choice), fake_reference(request, choice)));
  }
  EXPECT_EQ(engine.counters().evaluated_tokens, request.prompt.size() + replies.size() * 23);
  EXPECT_EQ(engine.counters().steps, 24);
}

TEST_P(Sequences, ServeMoreChoicesThanCachesAndEndOneEarly) {
  const Request request = fake_request(fake_text(100, 4));
  int seen = 0;
  const std::vector<Reply> replies =
      make({.parallel = 2}).generate(request, 5, [&](const Step& step) {
        return step.choice != 1 || ++seen < 3;
      });
  for (const std::uint32_t choice : {0U, 2U, 3U, 4U}) {
    EXPECT_TRUE(same_reply(replies.at(choice), fake_reference(request, choice)));
  }
  Request shorter = request;
  shorter.settings.max_tokens = 3;
  DecodeResult wanted = fake_reference(shorter, 1);
  wanted.finish_reason = FinishReason::caller;
  EXPECT_TRUE(same_reply(replies[1], wanted));
}

TEST_P(Sequences, ReuseTheLongestPrefixOfAnyCache) {
  const Engine engine = make();
  const std::string shared = fake_text(150, 5);
  for (const std::string& text : {shared.substr(0, 30) + fake_text(90, 6), shared + "q"}) {
    engine.generate(fake_request(text));
  }
  const Request request = fake_request(shared + "zzz");
  const Reply reply = engine.generate(request);
  EXPECT_TRUE(same_reply(reply, fake_reference(request)));
  const std::size_t common = request.prompt.size() - 3;
  EXPECT_EQ(reply.cached_tokens, GetParam() ? common : common / 8 * 8);
  EXPECT_EQ(reply.evaluated_tokens, request.prompt.size() - reply.cached_tokens + 23);
}

TEST_P(Sequences, EvaluateOnlyTheTailOfAPromptThatIsWhollyCached) {
  const Engine engine = make();
  const Request request = fake_request(fake_text(150, 5));
  const Reply cold = engine.generate(request);
  const Reply warm = engine.generate(request);
  EXPECT_TRUE(same_reply(warm, cold));
  EXPECT_EQ(cold.cached_tokens, 0);
  const std::size_t most = request.prompt.size() - 1;
  EXPECT_EQ(warm.cached_tokens, GetParam() ? most : most / 8 * 8);
}

TEST_P(Sequences, PrefillForAReplyOfNoTokens) {
  const Engine engine = make();
  const Reply reply = engine.generate(fake_request("abcdefghijk", 0));
  EXPECT_TRUE(reply.tokens.empty());
  EXPECT_GT(reply.prefill_time.count(), 0);
  EXPECT_EQ(engine.generate(fake_request("abcdefghijkl")).cached_tokens, 12);
}

TEST_P(Sequences, EvaluateFewTokensForAKeystrokeWithHealing) {
  Sequence sequence = make().sequence();
  const std::string text = fake_text(400, 8);
  std::size_t typed = 300;
  for (int key = 0; key < 140; ++key) {
    typed += key < 40 || key >= 90 ? 1 : -std::size_t{1};
    Request request = fake_request(text.substr(0, typed), 4);
    request.settings.token_healing = true;
    sequence.feed(request);
    const Reply reply = sequence.run();
    ASSERT_TRUE(same_reply(reply, fake_reference(request))) << key;
    const std::size_t of_prompt = reply.evaluated_tokens - (reply.tokens.size() - 1);
    EXPECT_TRUE(key == 0 || of_prompt <= (GetParam() ? 3U : 16U)) << key;
  }
}

TEST_P(Sequences, DropTheOldestIdleCachesToFitTheBudget) {
  const Engine engine = make({.idle_cache_bytes = 200 * sizeof(Token), .checkpoints = 0});
  const auto cached = [&](char letter, std::size_t size) {
    return engine.generate(fake_request(std::string(size, letter), 1)).cached_tokens;
  };
  for (const char letter : {'a', 'b', 'c'}) {
    cached(letter, 89);
  }
  EXPECT_EQ(engine.counters().idle_cache_bytes, 2 * (90 * sizeof(Token)));
  EXPECT_EQ(engine.counters().evictions, 1);
  EXPECT_EQ(cached('b', 90), 90);
  EXPECT_LE(cached('a', 90), 1);
}

TEST_P(Sequences, EndWithAWarningWhereTheContextDoes) {
  const Reply reply = make({}, 16).generate(fake_request("abcdefghi", -1));
  EXPECT_EQ(reply.tokens.size(), 6);
  EXPECT_EQ(reply.finish_reason, FinishReason::length);
  EXPECT_EQ(reply.warnings,
            std::vector<std::string>{"the reply ends early: the context of 16 tokens is full"});
}

TEST_P(Sequences, CountWhatHealingTakesOffAgainstTheContext) {
  Request request = fake_request(std::string(14, 'a') + " ");
  request.settings.token_healing = true;
  EXPECT_TRUE(throws<InputError>([&] { return make({}, 16).generate(request); },
                                 {"16 tokens", "context of 16"}));
  EXPECT_FALSE(make({}, 17).generate(request).tokens.empty());
}

TEST_P(Sequences, TakeAChunkOfAnySize) {
  const Engine engine = make({.prefill_chunk = SIZE_MAX, .draft_model = "other"});
  const Request request = fake_request(fake_text(200, 1));
  EXPECT_TRUE(same_reply(engine.generate(request), fake_reference(request)));
}

TEST_P(Sequences, RefuseACallFromTheirOwnCallback) {
  const Request request = fake_request("the cat");
  Sequence sequence = started(make(), request, 0);
  const StepCallback save = [&](const Step& /*step*/) { return !sequence.save().empty(); };
  EXPECT_TRUE(throws<InputError>([&] { return sequence.run(save); }, {"callback", "cancel()"}));
  EXPECT_TRUE(same_reply(sequence.run(), fake_reference(request)));
}

TEST_P(Sequences, StayAsTheyWereAfterARequestIsRefused) {
  const Engine engine = make({}, 64);
  EXPECT_TRUE(throws<InputError>([&] { return engine.sequence().next(); }, {"no prompt"}));
  const Request request = fake_request("the cat");
  Sequence sequence = started(engine, request, 3);
  const auto refuses = [&](const Request& bad, std::initializer_list<std::string_view> parts) {
    return throws<InputError>([&] { sequence.feed(bad); }, parts);
  };
  EXPECT_TRUE(refuses({}, {"empty"}));
  EXPECT_TRUE(refuses({.prompt = {2, 500}}, {"500", "vocabulary"}));
  EXPECT_TRUE(refuses({.prompt = std::vector<Token>(64, 2)}, {"64 tokens", "context of 64"}));
  EXPECT_TRUE(refuses({.prompt = {2}, .sampling = SamplingSettings{.top_p = 2}}, {"top_p"}));
  EXPECT_TRUE(refuses({.prompt = {2}, .settings = {.stop_token_ids = {500}}}, {"stop_token_ids"}));
  EXPECT_TRUE(refuses({.prompt = {2}, .draft = fixed_drafts(DraftSource::model)}, {"draft_model"}));
  EXPECT_TRUE(refuses({.prompt = {2}, .draft = DraftOptions{.tokens = 0}}, {"draft_tokens"}));
  EXPECT_TRUE(same_reply(sequence.run(), fake_reference(request)));
}

TEST_P(Sequences, DraftWithoutChangingTheReply) {
  const Engine engine = make({.prefill_chunk = 16, .draft_model = "other"});
  for (const DraftSource source : {DraftSource::lookup, DraftSource::model}) {
    for (const DraftMode mode : {DraftMode::match, DraftMode::coupled}) {
      for (const std::size_t length : {1U, 2U, 3U, 8U}) {
        Request request = fake_request(fake_text(length * 20, length), 80);
        request.draft = fixed_drafts(source, length, mode);
        for (const Reply& reply : engine.generate(request, 3)) {
          EXPECT_TRUE(same_reply(reply, fake_reference(request, reply.choice)));
          EXPECT_GT(reply.accepted, 0);
          EXPECT_LT(reply.accepted, reply.drafted);
        }
      }
    }
  }
}

TEST_P(Sequences, KeepNothingPastAnEndInsideAWindow) {
  const Engine engine = make({.draft_model = "other"});
  Request request = fake_request(fake_text(30, 1), 40);
  request.draft = fixed_drafts(DraftSource::model, 8, DraftMode::coupled);
  for (const Token stop : fake_reference(request).tokens) {
    request.settings.stop_token_ids = {stop};
    const Reply reply = engine.generate(request);
    EXPECT_TRUE(same_reply(reply, fake_reference(request)));
    Request longer = fake_request("", 1);
    longer.prompt = request.prompt;
    longer.prompt.insert(longer.prompt.end(), reply.tokens.begin(), reply.tokens.end());
    longer.prompt.insert(longer.prompt.end(), {stop, 2});
    EXPECT_LE(engine.generate(longer).cached_tokens, longer.prompt.size() - 1);
  }
}

TEST_P(Sequences, RepeatASeedUnderRejectionWhateverIsCached) {
  Request request = fake_request(fake_text(200, 1), 40);
  request.draft = fixed_drafts(DraftSource::model, 3, DraftMode::rejection);
  const Reply alone = make({.draft_model = "other"}).generate(request);
  const Engine engine = make({.parallel = 1, .prefill_chunk = 8, .draft_model = "other"});
  Sequence sequence = started(engine, request, 0);
  while (sequence.next()) {
    engine.generate(fake_request("the cat", 2));
  }
  EXPECT_TRUE(same_reply(sequence.finish(), alone));
  EXPECT_GT(alone.drafted, alone.accepted);
}

INSTANTIATE_TEST_SUITE_P(Model, Sequences, testing::Bool(),
                         [](const auto& entry) { return entry.param ? "Trims" : "CannotTrim"; });

}  // namespace
}  // namespace nextok::test
