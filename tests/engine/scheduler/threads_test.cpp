#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "engine/fake_model.h"
#include "engine/replies.h"
#include "support/expect_error.h"
#include "support/random.h"

namespace nextok::test {
namespace {

using Feeds = std::span<const runtime::Feed>;

class Threads : public testing::TestWithParam<bool> {};

// Calls back before each pick.
class Watcher final : public Constraint {
 public:
  explicit Watcher(std::function<void(std::size_t reply_size)> watch, bool may_leave = false)
      : watch_(std::move(watch)), may_leave_(may_leave) {}

  [[nodiscard]] bool runs_on_any_thread() const override { return may_leave_; }

  void restrict(const ReplySoFar& reply, AllowedTokens& /*allowed*/) override {
    watch_(reply.tokens.size());
  }

 private:
  std::function<void(std::size_t)> watch_;
  bool may_leave_;
};

TEST_P(Threads, AConstraintLeavesTheSchedulersThreadOnlyIfItSaysThatItMay) {
  for (const bool may_leave : {false, true}) {
    std::thread::id scheduler;
    std::atomic<bool> has_left = false;
    const Engine engine =
        fake_engine({.can_trim = GetParam(),
                     .before_step = [&](Feeds) { scheduler = std::this_thread::get_id(); }},
                    {.parallel = 4});
    const auto watch = [&](std::size_t /*reply_size*/) {
      if (std::this_thread::get_id() != scheduler) {
        has_left = true;
      }
    };
    Request request = fake_request("abc");
    request.constraints = [&] {
      return std::vector<std::shared_ptr<Constraint>>{std::make_shared<Watcher>(watch, may_leave)};
    };
    const std::vector<Reply> replies = engine.generate(request, 4);
    EXPECT_EQ(has_left, may_leave);
    EXPECT_TRUE(same_reply(replies.at(3), fake_reference(request, 3)));
  }
}

TEST_P(Threads, ACancelTakesEffectWithinAChunkAndTheSequenceGoesOn) {
  std::optional<Sequence> sequence;
  int steps = 0;
  const Engine engine = fake_engine({.can_trim = GetParam(),
                                     .before_step =
                                         [&](Feeds) {
                                           if (++steps == 2) {
                                             sequence->cancel();
                                           }
                                         }},
                                    {.prefill_chunk = 16});
  sequence = engine.sequence();
  const Request request = fake_request(fake_text(300, 1));
  EXPECT_THROW(sequence->feed(request), Cancelled);
  EXPECT_EQ(engine.counters().evaluated_tokens, 32);
  EXPECT_TRUE(same_reply(sequence->run(), fake_reference(request)));
  EXPECT_EQ(engine.counters().evaluated_tokens, request.prompt.size() + 23);
}

TEST_P(Threads, ACancelInMidReplyLosesNoToken) {
  std::atomic<bool> cancel = false;
  Request request = fake_request("the cat");
  request.cancel = &cancel;
  Sequence sequence = started(fake_engine({.can_trim = GetParam()}), request, 0);
  std::string text;
  int steps = 0;
  EXPECT_THROW(sequence.run([&](const Step& step) {
    cancel = ++steps == 5;
    return append_to(text)(step);
  }),
               Cancelled);
  EXPECT_EQ(steps, 5);
  EXPECT_THROW(sequence.next(), Cancelled);
  cancel = false;
  EXPECT_TRUE(same_reply(sequence.run(append_to(text)), fake_reference(request)));
  EXPECT_EQ(text, fake_reference(request).text);
}

TEST_P(Threads, ACallbackThatBlocksOrThrowsHoldsUpNoOneElse) {
  const Engine engine = fake_engine({.can_trim = GetParam()}, {.parallel = 1});
  const Request other = fake_request("the cat");
  const auto blocked = [&](const Step& /*step*/) -> bool {
    EXPECT_TRUE(same_reply(engine.generate(other), fake_reference(other)));
    throw std::out_of_range("the caller's own");
  };
  Request request = fake_request("abc", 400);
  for (const bool keep_rows : {false, true}) {
    request.keep_rows = keep_rows;
    EXPECT_THROW(engine.generate(request, blocked), std::out_of_range);
  }
  EXPECT_TRUE(same_reply(engine.generate(other), fake_reference(other)));
}

// With one row kept for each step, the scheduler is only a few steps ahead of the callback. So this
// reply goes on for as long as `beside` runs, and the two share steps.
Reply reply_beside(const Engine& engine, Request request, const std::function<void()>& beside) {
  request.keep_rows = true;
  std::future<void> other;
  Reply reply = engine.generate(request, [&](const Step& /*step*/) {
    if (!other.valid()) {
      other = std::async(std::launch::async, beside);
    }
    return other.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  });
  other.get();
  return reply;
}

TEST_P(Threads, ALongPromptSharesItsStepsWithAReply) {
  std::size_t most_tokens = 0;
  std::size_t shared_steps = 0;
  const auto watch = [&](Feeds feeds) {
    shared_steps += feeds.size() - 1;
    for (const runtime::Feed& feed : feeds) {
      most_tokens = std::max(most_tokens, feed.tokens.size());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  const Engine engine = fake_engine(
      {.can_trim = GetParam(), .context = 1U << 16U, .before_step = watch}, {.prefill_chunk = 10});
  const Request request = fake_request(fake_text(2000, 1), 1);
  reply_beside(engine, fake_request("abc", -1),
               [&] { EXPECT_TRUE(same_reply(engine.generate(request), fake_reference(request))); });
  EXPECT_EQ(most_tokens, 10);
  EXPECT_GT(shared_steps, 0);
}

TEST_P(Threads, AFailedStepFailsOnlyTheSequenceThatCausedIt) {
  const std::vector<Token> poison = {2, 2, 2, 2};
  std::atomic<int> shared_failures = 0;
  const auto fail = [&](Feeds feeds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    for (const runtime::Feed& feed : feeds) {
      if (!std::ranges::search(feed.tokens, poison).empty()) {
        shared_failures += feeds.size() > 1 ? 1 : 0;
        throw Error("the device is lost");
      }
    }
  };
  const Engine engine =
      fake_engine({.can_trim = GetParam(), .context = 1U << 16U, .before_step = fail});
  Request request = fake_request("bcd", -1);
  request.sampling->banned_tokens.push_back(2);
  const Reply reply = reply_beside(engine, request, [&] {
    while (shared_failures < 3) {
      EXPECT_TRUE(throws<Error>([&] { return engine.generate(fake_request("aaaa")); }, {"lost"}));
    }
  });
  request.settings.max_tokens = static_cast<std::int64_t>(reply.tokens.size());
  EXPECT_EQ(reply.logprobs, fake_reference(request).logprobs);
}

TEST_P(Threads, AnErrorComesAfterTheTokensBeforeItAndCanBeRetried) {
  bool failing = true;
  Request request = fake_request(fake_text(60, 1));
  const DecodeResult wanted = fake_reference(request);
  request.constraints = [&] {
    return std::vector<std::shared_ptr<Constraint>>{
        std::make_shared<Watcher>([&](std::size_t size) {
          if (failing && size == 5) {
            throw Error("the grammar broke");
          }
        })};
  };
  Sequence sequence = started(fake_engine({.can_trim = GetParam()}), request, 0);
  int steps = 0;
  const auto count = [&](const Step& step) {
    EXPECT_FALSE(step.finish_reason);
    return ++steps != 0;
  };
  EXPECT_TRUE(throws<Error>([&] { return sequence.run(count); }, {"the grammar broke"}));
  EXPECT_EQ(steps, 5);
  EXPECT_THROW(sequence.next(), Error);
  failing = false;
  EXPECT_TRUE(same_reply(sequence.run(), wanted));
}

// One of everything that a caller can do, on a sequence that other threads cancel.
void use_at_random(const Engine& engine, Sequence& sequence, Random& random) {
  Request request =
      fake_request(fake_text(20 + random.below(60), random.below(3)), 16, random.bits());
  request.settings.token_healing = random.one_in(2);
  request.draft =
      fixed_drafts(random.one_of({DraftSource::none, DraftSource::lookup, DraftSource::model}),
                   1 + random.below(4));
  const DecodeResult wanted = fake_reference(request);
  if (random.one_in(4)) {
    for (const Reply& reply : engine.generate(request, 3)) {
      EXPECT_TRUE(same_reply(reply, fake_reference(request, reply.choice)));
    }
  }
  try {
    sequence.feed(request);
    for (std::size_t count = random.below(8); count != 0; --count) {
      sequence.next();
    }
    if (random.one_in(2)) {
      sequence.next();
      sequence.trim(sequence.tokens().size() - 1);
    }
    Sequence copy = sequence.fork();
    if (random.one_in(2)) {
      copy.restore(sequence.save());
    }
    if (random.one_in(2)) {
      EXPECT_TRUE(same_reply(copy.run(), wanted));
    }
  } catch (const Cancelled&) {
    static_cast<void>(engine.counters());
  }
  for (;;) {
    try {
      EXPECT_TRUE(same_reply(sequence.run(), wanted));
      return;
    } catch (const Cancelled&) {
      std::this_thread::yield();
    }
  }
}

void stress(const Engine& engine) {
  std::vector<Sequence> sequences;
  sequences.reserve(6);
  for (int index = 0; index < 6; ++index) {
    sequences.push_back(engine.sequence());
  }
  std::vector<std::future<void>> users;
  users.reserve(sequences.size());
  for (std::size_t index = 0; index < sequences.size(); ++index) {
    users.push_back(std::async(std::launch::async, [&, index] {
      Random random(index);
      for (int round = 0; round < 60; ++round) {
        use_at_random(engine, sequences[index], random);
        sequences[random.below(sequences.size())].cancel();
      }
    }));
  }
  for (std::future<void>& user : users) {
    user.get();
  }
  EXPECT_GT(engine.counters().cached_tokens, 0);
  EXPECT_GT(engine.counters().evictions, 0);
}

TEST_P(Threads, EveryReplyIsAsItIsAloneUnderStress) {
  stress(fake_engine(
      {.can_trim = GetParam()},
      {.parallel = 3, .idle_cache_bytes = 1500, .prefill_chunk = 16, .draft_model = "other"}));
}

TEST_P(Threads, EveryReplyIsAsItIsAloneWhenPagesAreShort) {
  stress(fake_engine({.can_trim = GetParam(), .is_paged = true},
                     {.parallel = 3,
                      .prefill_chunk = 16,
                      .draft_model = "other",
                      .cache_memory = 50 * kFakePaging.bytes}));
}

TEST_P(Threads, ShareOneSequenceAndEachTokenIsHandedOutOnce) {
  const Request request = fake_request("the cat", 200);
  Sequence sequence = started(fake_engine({.can_trim = GetParam()}), request, 0);
  const auto take = [&] {
    std::size_t count = 0;
    while (sequence.next()) {
      ++count;
    }
    return count;
  };
  std::future<std::size_t> other = std::async(std::launch::async, take);
  const std::size_t mine = take();
  EXPECT_EQ(mine + other.get(), 200);
  EXPECT_TRUE(same_reply(sequence.finish(), fake_reference(request)));
}

INSTANTIATE_TEST_SUITE_P(Model, Threads, testing::Bool(),
                         [](const auto& entry) { return entry.param ? "Trims" : "CannotTrim"; });

}  // namespace
}  // namespace nextok::test
