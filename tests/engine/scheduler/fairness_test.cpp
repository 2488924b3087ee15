#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <thread>

#include "engine/fake_model.h"
#include "engine/replies.h"
#include "engine/scheduler/fair_queue.h"
#include "engine/scheduler/reply_group.h"

namespace nextok::test {
namespace {

// Each test runs on a runtime that has pages, and on one that must swap its caches.
class Fairness : public testing::TestWithParam<bool> {
 protected:
  static constexpr std::size_t kContext = 1U << 16U;

  // A pause in each step lets a new request arrive before many have passed.
  static Engine make(const EngineOptions& options, bool can_trim = true) {
    return fake_engine({.can_trim = can_trim,
                        .context = kContext,
                        .before_step =
                            [](std::span<const runtime::Feed> /*feeds*/) {
                              std::this_thread::sleep_for(std::chrono::microseconds(200));
                            },
                        .is_paged = GetParam()},
                       options);
  }
};

// Requests that go on until this is destroyed.
class Crowd {
 public:
  Crowd(const Engine& engine, std::size_t requests, std::size_t choices) {
    for (std::size_t index = 0; index < requests; ++index) {
      threads_.push_back(std::async(std::launch::async, [this, engine, index, choices] {
        Request request = fake_request(fake_text(40, index), -1);
        request.cancel = &ends_;
        EXPECT_THROW(engine.generate(request, choices), Cancelled);
      }));
    }
    while (engine.counters().running + engine.counters().waiting < requests * choices) {
      std::this_thread::yield();
    }
  }
  Crowd(const Crowd&) = delete;
  Crowd(Crowd&&) = delete;
  Crowd& operator=(const Crowd&) = delete;
  Crowd& operator=(Crowd&&) = delete;
  ~Crowd() { ends_ = true; }

 private:
  std::atomic<bool> ends_ = false;
  std::vector<std::future<void>> threads_;
};

// Notes the step of each pick, on the scheduler's thread.
class StepNoter final : public Constraint {
 public:
  StepNoter(const Engine& engine, std::vector<std::uint64_t>& steps)
      : engine_(&engine), steps_(&steps) {}

  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& /*allowed*/) override {
    steps_->push_back(engine_->counters().steps);
  }

 private:
  const Engine* engine_;
  std::vector<std::uint64_t>* steps_;
};

TEST_P(Fairness, AShortRequestGetsEveryStepBesideOneWithManyChoices) {
  const Engine engine = make({});
  const Crowd crowd(engine, 1, 32);
  Request request = fake_request("the cat", 20);
  const DecodeResult wanted = fake_reference(request);
  std::vector<std::uint64_t> steps;
  request.constraints = [&] {
    return std::vector<std::shared_ptr<Constraint>>{std::make_shared<StepNoter>(engine, steps)};
  };
  EXPECT_TRUE(same_reply(engine.generate(request), wanted));
  EXPECT_EQ(steps.back() - steps.front(), 19);
}

TEST_P(Fairness, ARequestFinishesThoughEndlessRepliesFillTheBatch) {
  for (const bool can_trim : {true, false}) {
    const Engine engine = make({.parallel = 2}, can_trim);
    const Crowd crowd(engine, 5, 2);
    const Request request = fake_request("the cat", 150);
    const Reply reply = engine.generate(request);
    EXPECT_TRUE(same_reply(reply, fake_reference(request)));
    EXPECT_EQ(reply.cached_tokens + reply.evaluated_tokens, request.prompt.size() + 149);
  }
}

TEST_P(Fairness, AStepMasksNoMoreChoicesThanFitInABatch) {
  const Engine engine = make({.parallel = 3});
  Request request = fake_request("the cat", 2);
  std::vector<std::uint64_t> steps;
  request.constraints = [&] {
    return std::vector<std::shared_ptr<Constraint>>{std::make_shared<StepNoter>(engine, steps)};
  };
  const std::vector<Reply> replies = engine.generate(request, 20);
  for (const std::uint64_t step : steps) {
    EXPECT_LE(std::ranges::count(steps, step), 3);
  }
  request.constraints = {};
  for (const Reply& reply : replies) {
    EXPECT_TRUE(same_reply(reply, fake_reference(request, reply.choice)));
  }
}

class Harmless final : public Constraint {
 public:
  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& /*allowed*/) override {}
};

TEST(StalledReader, LeavesOnlyAFewChoicesUnderWay) {
  // The longer replies fill their share of unread steps, and the shorter ones finish within it.
  for (const std::int64_t length : {3, 200}) {
    const Engine engine = fake_engine({.is_paged = true}, {.parallel = 2});
    const auto constraint = std::make_shared<Harmless>();
    Request request = fake_request("the cat", length);
    request.constraints = [&] { return std::vector<std::shared_ptr<Constraint>>{constraint}; };
    engine::ReplyGroup batch(engine, request, {&request.prompt, 1}, 512);
    std::optional<std::int64_t> holders;
    const std::vector<Reply> replies = batch.run([&](std::size_t /*index*/, const Step& /*step*/) {
      while (!holders && engine.counters().running + engine.counters().waiting != 0) {
        std::this_thread::yield();
      }
      holders = holders.value_or(constraint.use_count() - 1);
      return false;
    });
    EXPECT_LT(holders, 10);
    EXPECT_EQ(replies.back().tokens.size(), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Runtime, Fairness, testing::Bool(),
                         [](const auto& entry) { return entry.param ? "Paged" : "Unpaged"; });

using Entries = std::vector<engine::FairQueue::Entry>;

TEST(FairQueue, ServesANewRequestWithinTwoStepsWhateverWaits) {
  for (const std::size_t quantum : {1U, 64U}) {
    engine::FairQueue queue(2, quantum);
    Entries entries;
    for (std::uint64_t request = 1; request <= 40; ++request) {
      entries.push_back({request, true});
      int steps = 1;
      while (queue.order(entries).front() != entries.size() - 1) {
        ++steps;
      }
      EXPECT_LE(steps, 2) << request;
      entries.back().is_new = false;
    }
  }
}

TEST(FairQueue, SharesTheBatchEvenly) {
  engine::FairQueue queue(3, 1);
  const Entries entries = {{1}, {2}, {3}, {4}, {5}, {6}, {7}};
  std::map<std::size_t, int> served;
  for (int step = 0; step < 70; ++step) {
    const std::vector<std::size_t> order = queue.order(entries);
    std::for_each_n(order.begin(), 3, [&](std::size_t index) { ++served[index]; });
  }
  for (std::size_t index = 0; index < entries.size(); ++index) {
    EXPECT_EQ(served[index], 30);
  }
}

TEST(FairQueue, AFloodOfNewRequestsDoesNotStallAnOldOne) {
  engine::FairQueue queue(1, 1);
  Entries entries = {{1}};
  int served = 0;
  for (std::uint64_t step = 0; step < 100; ++step) {
    if (entries.size() < 4) {
      entries.push_back({step + 2, true});
    }
    if (const std::size_t first = queue.order(entries).front(); first == 0) {
      ++served;
    } else {
      entries.erase(entries.begin() + static_cast<std::ptrdiff_t>(first));
    }
  }
  EXPECT_GE(served, 10);
}

}  // namespace
}  // namespace nextok::test
