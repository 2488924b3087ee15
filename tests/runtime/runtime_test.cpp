#include "runtime/runtime.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>
#include <vector>

#include "nextok/error.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"
#include "support/llama_cpp.h"
#include "support/random.h"

namespace nextok::test {
namespace {

using runtime::Feed;
using Row = std::vector<float>;

// Logits change a little with the shape of a batch; those of different tokens differ by over 1.
constexpr float kTolerance = 0.05F;
constexpr std::size_t kContext = 700;

float distance(const Row& left, const Row& right) {
  float most = 0;
  for (std::size_t id = 0; id < left.size(); ++id) {
    const float gap = std::abs(left[id] - right.at(id));
    most = std::isnan(gap) ? INFINITY : std::max(most, gap);
  }
  return most;
}

class Runtime : public testing::TestWithParam<std::string> {
 protected:
  Runtime() {
    Random random(3);
    std::ranges::generate(text_, [&] { return static_cast<Token>(random.below(kTinyVocabulary)); });
  }

  runtime::Runtime& model() { return *runtime_; }
  void cancel(bool value) { cancel_ = value; }

  Feed part(std::size_t sequence, std::size_t from, std::size_t to, std::size_t rows = 1) {
    return {sequence, std::span(text_).subspan(from, to - from), rows};
  }

  Row row(std::size_t index) {
    return {model().logits(index).begin(), model().logits(index).end()};
  }

  Row step(const std::vector<Feed>& feeds) {
    model().forward(feeds);
    return row(0);
  }

  // The last logits of a part of the text, evaluated with nothing before it.
  Row alone(std::size_t from, std::size_t to) {
    model().trim(2, 0);
    return step({part(2, from, to)});
  }

 private:
  std::vector<Token> text_ = std::vector<Token>(kContext + 1);
  std::atomic<bool> cancel_{false};
  bool native_ = GetParam() == "native";
  std::unique_ptr<runtime::Runtime> runtime_ =
      runtime::load(TinyModel(native_ ? "llama" : GetParam()).path(),
                    {.threads = 1,
                     .context = kContext,
                     .sequences = 3,
                     .cancel = &cancel_,
                     .runtime = native_ ? "native" : "llamacpp"});
};

TEST_P(Runtime, TokenByTokenMatchesTheWhole) {
  for (std::size_t index = 0; index < 20; ++index) {
    const Row stepped = step({part(0, index, index + 1)});
    EXPECT_LT(distance(stepped, alone(0, index + 1)), kTolerance) << index;
  }
  EXPECT_EQ(model().length(0), 20U);
  EXPECT_GT(distance(alone(0, 20), alone(19, 20)), 4 * kTolerance) << "the past must matter";
}

TEST_P(Runtime, RowsComeInOrderAcrossBatchesAndSequences) {
  step({part(1, 100, 105, 2), part(0, 0, 520, 30)});
  const std::vector<Row> rows{row(0), row(1), row(2), row(31)};
  EXPECT_TRUE(throws<InputError>([&] { return row(32); }, {"32"}));
  EXPECT_LT(distance(rows[0], alone(100, 104)), kTolerance);
  EXPECT_LT(distance(rows[1], alone(100, 105)), kTolerance);
  EXPECT_LT(distance(rows[2], alone(0, 491)), kTolerance);
  EXPECT_LT(distance(rows[3], alone(0, 520)), kTolerance);
}

TEST_P(Runtime, TrimsOrSaysThatItCannot) {
  step({part(0, 0, kContext)});
  ASSERT_EQ(model().can_trim(), GetParam() != "mamba");
  if (!model().can_trim()) {
    EXPECT_TRUE(throws<InputError>([&] { model().trim(0, 30); }, {"700", "30"}));
    EXPECT_EQ(model().length(0), kContext);
    return;
  }
  for (const std::size_t kept : {690U, 30U, 3U}) {
    model().trim(0, kept);
    const Row resumed = step({part(0, kept, kept + 1)});
    EXPECT_LT(distance(resumed, alone(0, kept + 1)), kTolerance) << kept;
  }
}

TEST_P(Runtime, ABadStepLeavesEveryCacheAsItWas) {
  step({part(0, 0, 10)});
  const auto refuses = [&](Feed bad, std::initializer_list<std::string_view> words) {
    return throws<InputError>([&] { return step({part(0, 10, 11), bad}); }, words);
  };
  EXPECT_TRUE(refuses(part(1, 0, kContext + 1), {"701", "700"}));
  EXPECT_TRUE(refuses({1, {&kTinyVocabulary, 1}}, {"token 263"}));
  EXPECT_TRUE(refuses(part(0, 11, 12), {"twice"}));
  EXPECT_TRUE(refuses(part(3, 0, 1), {"sequence 3"}));
  EXPECT_TRUE(refuses(part(1, 0, 1, 2), {"2 rows"}));
  const Row next = step({part(0, 10, 11)});
  EXPECT_LT(distance(next, alone(0, 11)), kTolerance);
}

TEST_P(Runtime, GoesOnFromItsLengthAfterACancelledStep) {
  step({part(0, 0, 10)});
  cancel(true);
  EXPECT_THROW(step({part(0, 10, 20)}), Cancelled);
  cancel(false);
  EXPECT_EQ(model().length(0), model().can_trim() ? 10U : 0U);
  const Row resumed = step({part(0, model().length(0), 20)});
  EXPECT_LT(distance(resumed, alone(0, 20)), kTolerance);
}

TEST_P(Runtime, AStepWithNoTokensDoesNothing) {
  model().forward({});
  model().forward(std::vector{part(0, 0, 0, 0)});
  EXPECT_EQ(model().length(0), 0U);
  EXPECT_TRUE(throws<InputError>([&] { return row(0); }, {"row 0"}));
}

TEST_P(Runtime, AForkIsIndependent) {
  step({part(0, 0, 600), part(1, 50, 60)});
  model().fork(0, 0);
  model().fork(0, 1);
  model().fork(2, 0);
  EXPECT_EQ(model().length(0), 0U);
  EXPECT_TRUE(throws<InputError>([&] { model().fork(3, 1); }, {"sequence 3"}));
  EXPECT_TRUE(throws<InputError>([&] { model().fork(1, 3); }, {"sequence 3"}));
  step({part(0, 50, 60)});
  const Row next = step({part(1, 600, 601)});
  EXPECT_LT(distance(next, alone(0, 601)), kTolerance);
}

TEST_P(Runtime, ASavedSequenceLoadsIntoAnother) {
  const std::vector<std::byte> empty = model().save(0);
  step({part(0, 0, 40), part(1, 50, 60)});
  const std::vector<std::byte> saved = model().save(0);
  model().load(0, empty);
  model().load(1, saved);
  EXPECT_EQ(model().cache_bytes(0), 0U);
  EXPECT_GT(model().cache_bytes(1), 0U);
  const Row next = step({part(1, 40, 41)});
  EXPECT_LT(distance(next, alone(0, 41)), kTolerance);
  if (model().can_trim()) {
    model().trim(1, 30);
    const Row earlier = step({part(1, 30, 31)});
    EXPECT_LT(distance(earlier, alone(0, 31)), kTolerance);
  }
}

// The native runtime, and then llama.cpp with each kind of state.
// All but the first are families on llama.cpp.
std::vector<std::string> built_cases() {
  std::vector<std::string> cases = {"native", "llama", "gemma2", "mamba"};
  cases.resize(runtime::llamacpp::is_built() ? cases.size() : 1);
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Tiny, Runtime, testing::ValuesIn(built_cases()),
                         [](const auto& test) { return test.param; });

// Going back beyond the window evaluates the kept tokens again, in several batches. Wherever the
// flag lands among them, the sequence must go on from the length that it reports.
TEST(SlidingWindow, GoesOnFromItsLengthAfterACancelledTrim) {
  SKIP_WITHOUT_LLAMA_CPP();
  std::atomic<bool> cancel = false;
  const auto model =
      runtime::load(TinyModel("gemma2").path(), {.threads = 1, .context = 6000, .cancel = &cancel});
  const std::vector<Token> text(6000, 5);
  for (const int delay : {5, 20, 80}) {
    model->forward(std::vector{Feed{0, std::span(text).subspan(model->length(0))}});
    std::thread canceller([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(delay));
      cancel = true;
    });
    try {
      model->trim(0, 4000);
    } catch (const Cancelled&) {
      EXPECT_EQ(model->length(0), 0U);
    }
    canceller.join();
    cancel = false;
    EXPECT_NO_THROW(model->forward(std::vector{Feed{0, std::span(text).first(1)}}));
  }
}

}  // namespace
}  // namespace nextok::test
