#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <new>

#include "engine/fake_model.h"
#include "engine/replies.h"
#include "engine/scheduler/reply_group.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

constexpr std::size_t kPage = kFakePaging.bytes;

Engine paged_engine(std::size_t pages, FakeModel model = {}) {
  model.is_paged = true;
  return fake_engine(model, {.cache_memory = pages * kPage});
}

// A prompt of `size` tokens that starts with `letter`, and a reply of one.
Request run_of(char letter, std::size_t size) {
  Request request = fake_request("", 1);
  request.prompt.assign(size, fake_request(std::string(1, letter)).prompt.back());
  return request;
}

TEST(CacheMemory, SideRequestsLeaveALongConversationCached) {
  const Engine engine = paged_engine(1000);
  engine.generate(run_of('a', 400));
  for (char letter = 'b'; letter <= 'z'; ++letter) {
    engine.generate(run_of(letter, 10));
  }
  EXPECT_EQ(engine.generate(run_of('a', 410)).cached_tokens, 400);
  EXPECT_EQ(engine.generate(run_of('b', 11)).cached_tokens, 10);
  EXPECT_EQ(engine.counters().evictions, 0);
}

TEST(CacheMemory, ThousandsOfChoicesLeaveALongConversationCached) {
  const Engine engine = paged_engine(100'000);
  engine.generate(run_of('a', 400));
  for (std::uint64_t seed = 0; engine.counters().evictions < 10; ++seed) {
    Request request = fake_request("b" + fake_text(8, seed), 12, seed);
    request.sampling = SamplingSettings{.temperature = 100, .seed = seed};
    engine.generate(request, 128);
  }
  EXPECT_EQ(engine.generate(run_of('a', 410)).cached_tokens, 400);
}

TEST(CacheMemory, CountsSharedPagesOnceAndKeepsEachShortQuestion) {
  const Engine engine = paged_engine(1000);
  const auto question = [](Token token, std::size_t size) {
    Request request = run_of('a', 400);
    request.prompt.resize(400 + size, token);
    return request;
  };
  for (Token token = 3; token < 13; ++token) {
    engine.generate(question(token, 5));
  }
  EXPECT_EQ(engine.counters().cache_bytes, (50 + 10) * kPage);
  EXPECT_EQ(engine.counters().idle_cache_bytes, engine.counters().cache_bytes);
  EXPECT_EQ(engine.generate(question(3, 6)).cached_tokens, 405);
}

TEST(CacheMemory, RepeatsAndKeystrokesLeaveOneCache) {
  const Engine engine = paged_engine(1000);
  for (int round = 0; round < 5; ++round) {
    engine.generate(fake_request(std::string(39, 'a'), 17));
  }
  EXPECT_EQ(engine.counters().cache_bytes, 7 * kPage);
  for (std::size_t typed = 40; typed < 60; ++typed) {
    Request request = fake_request(std::string(typed, 'a'), 4);
    request.settings.token_healing = true;
    engine.generate(request);
  }
  EXPECT_EQ(engine.counters().cache_bytes, 8 * kPage);
}

TEST(CacheMemory, EvictsTheOldestAndTakesFromTheLatestOnlyWhatItMust) {
  const Engine engine = paged_engine(25);
  for (const char letter : {'a', 'b', 'c'}) {
    engine.generate(run_of(letter, 80));
  }
  EXPECT_EQ(engine.counters().evictions, 1);
  EXPECT_EQ(engine.generate(run_of('b', 199)).cached_tokens, 80);
  engine.generate(run_of('d', 10));
  EXPECT_EQ(engine.generate(run_of('b', 199)).cached_tokens, 184);
}

TEST(CacheMemory, TheLatestIsSparedPastTheIdleLimit) {
  for (const bool is_paged : {true, false}) {
    const Engine engine = fake_engine({.is_paged = is_paged}, {.idle_cache_bytes = 1});
    engine.generate(run_of('a', 100));
    EXPECT_EQ(engine.generate(run_of('a', 101)).cached_tokens, 100);
    engine.generate(run_of('b', 100));
    EXPECT_EQ(engine.generate(run_of('a', 101)).cached_tokens, 0);
  }
}

TEST(CacheMemory, WhatCanNeverFitIsRefusedOrCutByName) {
  const Engine engine = paged_engine(10);
  EXPECT_TRUE(throws<InputError>([&] { return engine.generate(run_of('a', 80)); },
                                 {"81 tokens", "cache_memory", "holds 80"}));
  const Reply cut = engine.generate(fake_request("abcdefghi", -1));
  EXPECT_EQ(cut.tokens.size(), 70);
  EXPECT_EQ(cut.finish_reason, FinishReason::length);
  EXPECT_NE(cut.warnings.at(0).find("cache_memory"), std::string::npos);

  const std::vector<std::byte> large = started(paged_engine(100), run_of('a', 200), 0).save();
  EXPECT_TRUE(throws<SnapshotError>([&] { engine.sequence().restore(large); }, {"cache_memory"}));
  EXPECT_TRUE(throws<SettingError>(
      [] { return fake_engine({.is_paged = true}, {.cache_memory = 99}); }, {"cache_memory"}));
}

TEST(CacheMemory, RequestsThatDoNotFitTogetherWaitAndGiveTheSameText) {
  std::size_t peak = 0;
  const Engine engine =
      paged_engine(40, {.after_step = [&](std::size_t bytes) { peak = std::max(peak, bytes); }});
  std::vector<std::future<void>> clients;
  clients.reserve(8);
  for (std::uint64_t index = 0; index < 8; ++index) {
    clients.push_back(std::async(std::launch::async, [&, index] {
      const Request request = fake_request(fake_text(60 + 10 * index, index % 3), 120, index);
      for (const Reply& reply : engine.generate(request, 3)) {
        EXPECT_TRUE(same_reply(reply, fake_reference(request, reply.choice)));
      }
    }));
  }
  clients.clear();
  EXPECT_LE(peak, 40 * kPage);
  EXPECT_GT(peak, 35 * kPage);
}

TEST(CacheMemory, PromptsThatArriveTogetherEvaluateAndStoreTheirCommonStartOnce) {
  const Engine engine = paged_engine(60);
  std::vector<Request> requests(4, run_of('a', 400));
  Token last = 3;
  for (Request& request : requests) {
    request.prompt.push_back(last++);
    request.settings.max_tokens = 10;
  }
  const std::vector<Reply> replies = engine::ReplyGroup(engine, requests, 1).run({});
  for (std::size_t index = 0; index < requests.size(); ++index) {
    EXPECT_TRUE(same_reply(replies[index], fake_reference(requests[index])));
  }
  EXPECT_EQ(engine.counters().evaluated_tokens, 400 + 4 * 10);
  EXPECT_LE(engine.counters().steps, 15);
}

TEST(CacheMemory, AFailedAllocationDropsIdleCachesAndThenFailsOneRequest) {
  int failures = 0;
  const Engine engine = paged_engine(100, {.before_step = [&](std::span<const runtime::Feed>) {
                                       if (failures != 0) {
                                         --failures;
                                         throw std::bad_alloc();
                                       }
                                     }});
  engine.generate(run_of('a', 100));
  const Request request = fake_request("the cat");
  failures = 1;
  EXPECT_TRUE(same_reply(engine.generate(request), fake_reference(request)));
  EXPECT_EQ(engine.counters().evictions, 1);
  failures = 2;
  EXPECT_THROW(engine.generate(run_of('b', 100)), std::bad_alloc);
  EXPECT_TRUE(same_reply(engine.generate(request), fake_reference(request)));
}

}  // namespace
}  // namespace nextok::test
