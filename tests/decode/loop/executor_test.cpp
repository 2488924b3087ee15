#include <gtest/gtest.h>

#include <cmath>
#include <future>
#include <memory>
#include <stdexcept>
#include <thread>

#include "decode/toy_models.h"
#include "support/expect_error.h"

namespace nextok::executor_test {
namespace {

using test::Tokens;

constexpr std::size_t kSize = 8;

DecodeRequest random_request(std::uint64_t seed) {
  test::Random random(seed);
  DecodeRequest request = {.prompt = {1, 2},
                           .sampling = {.temperature = 1,
                                        .repetition_penalty = 1.5,
                                        .frequency_penalty = 0.7,
                                        .seed = seed},
                           .settings = {.max_tokens = 30,
                                        .min_tokens = random.one_of({0, 5}),
                                        .ignore_eos = random.one_in(2)},
                           .vocabulary = test::letters(kSize)};
  if (random.one_in(2)) {
    request.settings.stop = {"ab", "cde"};
  }
  if (random.one_in(2)) {
    request.settings.logprob_level = LogprobLevel::tokens;
    request.constraints = {std::make_shared<test::NoRepeat>()};
  }
  return request;
}

// A loop of the plainest kind, on the sampler alone. It ignores stop strings.
Tokens serial_tokens(const DecodeRequest& request) {
  const Sampler sampler(request.sampling);
  History history(request.sampling, request.prompt);
  while (std::ssize(history.reply()) < request.settings.max_tokens) {
    const bool may_end =
        request.settings.ignore_eos || std::ssize(history.reply()) >= request.settings.min_tokens;
    std::uint32_t allowed = may_end ? ~0U : ~1U;
    if (!request.constraints.empty() && !history.reply().empty()) {
      allowed &= ~(1U << static_cast<unsigned>(history.reply().back()));
    }
    const Token token = sampler.pick(test::hashed_row(history.reply(), kSize),
                                     {.history = &history, .mask = {&allowed, 1}});
    if (token == 0 && !request.settings.ignore_eos) {
      break;
    }
    history.push(token);
  }
  return {history.reply().begin(), history.reply().end()};
}

TEST(Executors, BothGiveTheSerialLoopsTokensAndCountWhatWasConsumed) {
  test::HashedModel model(kSize);
  WorkerExecutor worker(std::ref(model));  // One for all, as a runtime would keep it.
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const DecodeResult plain = test::decode_inline(test::HashedModel(kSize), random_request(seed));
    Tokens serial = serial_tokens(random_request(seed));
    if (plain.finish_reason == FinishReason::stop_string) {
      serial.resize(plain.tokens.size());
    }
    ASSERT_EQ(plain.tokens, serial);

    model = test::HashedModel(kSize);
    const bool run_ahead = seed % 4 != 0;
    const DecodeResult piped =
        decode(worker, model.logits(), random_request(seed),
               {.on_token = [](Token, const TokenRecord*) { std::this_thread::yield(); }},
               {.run_ahead = run_ahead});
    worker.drain();
    ASSERT_EQ(piped.tokens, serial);
    ASSERT_EQ(piped.text, plain.text);
    ASSERT_EQ(piped.logprobs, plain.logprobs);
    ASSERT_EQ(piped.consumed, model.consumed.size());
    ASSERT_LE(piped.consumed, plain.consumed + (run_ahead ? 1 : 0));
  }
}

// A model whose pass for token 2 waits to be released, and then fails if it is told to.
class HeldPass {
 public:
  Logits operator()(Token token) {
    if (token == 2) {
      started_.set_value();
      if (release.get_future().get()) {
        throw std::runtime_error("the late pass failed");
      }
    }
    return model(token);
  }

  // Stops at the second token, once the pass that consumes it is running. That could never be if
  // the model did not compute during callbacks, or if the loop waited for it.
  DecodeResult decode_and_stop(WorkerExecutor& executor) {
    const auto should_continue = [this, asked = 0]() mutable {
      if (++asked == 2) {
        started_.get_future().wait();
      }
      return asked < 2;
    };
    return decode(executor, model.logits(), {}, {.should_continue = should_continue});
  }

  test::ScriptedModel model{kSize, {1, 2, 3}};
  std::promise<bool> release;

 private:
  std::promise<void> started_;
};

TEST(WorkerExecutor, RunsDuringCallbacksAndIsNotWaitedForAtAStop) {
  HeldPass pass;
  WorkerExecutor executor(std::ref(pass));
  const DecodeResult result = pass.decode_and_stop(executor);
  EXPECT_EQ(result.tokens, (Tokens{1, 2}));
  EXPECT_EQ(result.consumed, 2U);
  pass.release.set_value(false);
  executor.drain();
  EXPECT_EQ(pass.model.consumed, (Tokens{1, 2}));
}

TEST(WorkerExecutor, DrainReportsADiscardedPassThatFailed) {
  HeldPass pass;
  WorkerExecutor executor(std::ref(pass));
  EXPECT_EQ(pass.decode_and_stop(executor).finish_reason, FinishReason::caller);
  pass.release.set_value(true);
  EXPECT_TRUE(test::throws<std::runtime_error>([&] { executor.drain(); }, {"the late pass"}));
  EXPECT_NO_THROW(executor.drain());
}

TEST(WorkerExecutor, ErrorsReachTheCallerAfterTheTokensBeforeThemAndItStaysUsable) {
  const std::vector<float> row = {0, 1};
  const std::vector<float> broken = {0, std::nanf("")};
  int passes = 0;
  std::function<Logits()> third;
  WorkerExecutor executor([&](Token) { return ++passes == 3 ? third() : Logits(row); });
  int emitted = 0;
  const auto generate = [&] {
    executor.drain();
    passes = emitted = 0;
    return decode(executor, row, {.settings = {.max_tokens = 9}},
                  {.on_token = [&](Token, const TokenRecord*) { ++emitted; }});
  };

  third = []() -> Logits { throw Cancelled(); };
  EXPECT_THROW(generate(), Cancelled);
  EXPECT_EQ(emitted, 3);
  third = [&] { return Logits(broken); };
  EXPECT_TRUE(test::throws<LogitsError>(generate, {"NaN"}));
  EXPECT_EQ(emitted, 3);
  third = [&] { return Logits(row); };
  EXPECT_EQ(generate().tokens.size(), 9U);
}

TEST(WorkerExecutor, ACallbackThatThrowsLeavesNoWorkOnTheFreedState) {
  const std::vector<float> row = {0, 1};
  WorkerExecutor executor([&](Token) { return Logits(row); });
  for (int round = 0; round < 200; ++round) {
    const auto fail_later = [calls = 0]() mutable {
      return ++calls < 3 ? true : throw std::logic_error("callback");
    };
    EXPECT_THROW(decode(executor, row, {}, {.should_continue = fail_later}), std::logic_error);
  }
}

}  // namespace
}  // namespace nextok::executor_test
