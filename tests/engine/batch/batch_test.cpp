#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <vector>

#include "engine/replies.h"
#include "nextok/engine.h"
#include "runtime/tiny_model.h"
#include "support/expect_error.h"

namespace nextok::test::batch_test {
namespace {

constexpr std::chrono::milliseconds kWait(100);
constexpr std::uint32_t kContext = 200'000;  // A reply that fills it takes far longer than a test.

class Batches : public testing::Test {
 public:
  [[nodiscard]] PreparedRequest request(const std::string& text, std::int64_t max_tokens,
                                        std::uint64_t seed = 1) const {
    Options options;
    options.set(&SamplingSettings::temperature, 1)
        .set(&SamplingSettings::seed, seed)
        .set(&DecodeSettings::max_tokens, max_tokens)
        .set(&DecodeSettings::ignore_eos, true);
    return prepare(engine, {.prompts = {RawPrompt{text}}, .options = options});
  }

  [[nodiscard]] std::vector<BatchResult> run(const std::vector<PreparedRequest>& requests) const {
    Batch batch(engine);
    std::vector<BatchResult> results;
    for (auto next = requests.begin(); results.size() < requests.size();) {
      if (next != requests.end() && batch.has_room()) {
        batch.add(*next++);
      } else if (std::optional<BatchResult> result = batch.take(kWait)) {
        results.push_back(std::move(*result));
      }
    }
    EXPECT_EQ(batch.size(), 0U);
    return results;
  }

  TinyModel file{"llama", {{"llama.context_length", kContext}}};
  Engine engine{file.path().string(), {.threads = 1, .context = kContext, .parallel = 4}};
};

TEST_F(Batches, GivesEachReplyAsAloneAndInOrder) {
  std::vector<PreparedRequest> requests;
  requests.reserve(40);
  for (std::int64_t index = 0; index < 40; ++index) {
    requests.push_back(
        request("b" + std::to_string(index), index * 37 % 50, static_cast<std::uint64_t>(index)));
  }
  const std::vector<BatchResult> results = run(requests);
  const Engine alone(file.path().string(), {.threads = 1, .parallel = 1});
  for (std::size_t index = 0; index < requests.size(); ++index) {
    ASSERT_EQ(results[index].replies.size(), 1U);
    EXPECT_TRUE(same_reply(results[index].replies[0], alone.generate(requests[index].request)));
  }
}

TEST_F(Batches, EvaluatesACommonPrefixOnce) {
  const std::string prefix(640, 'c');
  std::vector<PreparedRequest> requests;
  for (char last = 'd'; last < 'x'; ++last) {
    requests.push_back(request(prefix + last, 1));
  }
  EXPECT_EQ(run(requests).size(), 20U);
  EXPECT_LT(engine.counters().evaluated_tokens, 2 * prefix.size());
}

TEST_F(Batches, AnErrorKeepsItsPlaceAndEndsNoOtherRequest) {
  PreparedRequest broken = request("b", 2);
  broken.prompts[0].push_back(kTinyVocabulary);
  const std::vector<BatchResult> results = run({request("b", 30), broken, request("b", 3)});
  EXPECT_EQ(results[0].replies.at(0).tokens.size(), 30U);
  ASSERT_TRUE(results[1].error);
  EXPECT_TRUE(throws<InputError>([&] { std::rethrow_exception(results[1].error); }, {"263"}));
  EXPECT_EQ(results[2].replies.at(0).tokens.size(), 3U);
}

TEST_F(Batches, HoldsOnlySoManyResultsBehindALongReplyAndCancelsIt) {
  {
    Batch batch(engine);
    batch.add(request("b", -1));
    while (batch.has_room() && batch.size() < 100'000) {
      batch.add_error(std::make_exception_ptr(InputError("bad")));
    }
    EXPECT_EQ(batch.size(), 4096U);
    EXPECT_FALSE(batch.take({}));
  }
  EXPECT_LT(engine.counters().generated_tokens, kContext / 2);
}

}  // namespace
}  // namespace nextok::test::batch_test
