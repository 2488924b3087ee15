#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "engine/fake_model.h"
#include "engine/replies.h"
#include "engine/scheduler/reply_group.h"

namespace nextok::test {
namespace {

// Each test runs on a runtime that has pages, and on one that has none.
class Scopes : public testing::TestWithParam<bool> {
 protected:
  [[nodiscard]] static Engine make(const EngineOptions& options = {}) {
    return fake_engine({.is_paged = GetParam()}, options);
  }

  static Request secret(const std::string& scope, bool cache_prompt = true) {
    Request request = fake_request(fake_text(200, 1), 8);
    request.cache_scope = scope;
    request.cache_prompt = cache_prompt;
    return request;
  }
};

TEST_P(Scopes, APrefixServesItsOwnScopeAlone) {
  const Engine engine = make();
  const Reply first = engine.generate(secret("one"));
  for (const char* other : {"two", ""}) {
    const Reply reply = engine.generate(secret(other));
    EXPECT_TRUE(same_reply(reply, first));
    EXPECT_EQ(reply.cached_tokens, 0);
    EXPECT_EQ(reply.evaluated_tokens, first.evaluated_tokens);
  }
  EXPECT_EQ(engine.generate(secret("one")).cached_tokens, first.prompt_tokens - 1);
}

TEST_P(Scopes, NorIsAPromptSharedWhileItIsEvaluated) {
  const Engine engine = make({.prefill_chunk = 32});
  const std::vector requests = {secret("one"), secret("two")};
  for (const Reply& reply : engine::ReplyGroup(engine, requests, 1).run({})) {
    EXPECT_EQ(reply.evaluated_tokens, reply.prompt_tokens + 7);
  }
}

TEST_P(Scopes, NorAreADraftModelsCaches) {
  const Engine engine = make({.prefill_chunk = 16, .draft_model = "other"});
  // A draft model drafts nothing until it has caught up with the prompt.
  const auto drafted = [&](const char* scope) {
    Request request = secret(scope);
    request.draft = fixed_drafts(DraftSource::model);
    request.settings.max_tokens = 3;
    return engine.generate(request).drafted;
  };
  while (drafted("one") == 0) {
  }
  EXPECT_EQ(drafted("two"), 0);
}

TEST_P(Scopes, WithoutCachePromptARequestNeitherUsesNorLeavesACache) {
  const Engine engine = make({.parallel = 2});
  const Request uncached = secret("one", false);
  const std::size_t size = uncached.prompt.size();
  EXPECT_EQ(engine.generate(uncached, 3).size(), 3);
  EXPECT_EQ(engine.counters().evaluated_tokens, size + 21);  // Its choices still share.
  EXPECT_EQ(engine.counters().idle_cache_bytes, 0);
  EXPECT_EQ(engine.generate(secret("one")).cached_tokens, 0);
  EXPECT_EQ(engine.generate(uncached).cached_tokens, 0);
  EXPECT_EQ(started(engine, uncached, 4).run().evaluated_tokens, size + 7);
  EXPECT_EQ(engine.generate(secret("one")).cached_tokens, size - 1);
}

TEST_P(Scopes, ASequenceThatIsDroppedMidwayLeavesNoCacheEither) {
  const Engine engine = make();
  static_cast<void>(started(engine, secret("one", false), 2));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (engine.counters().running + engine.counters().cache_bytes != 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
  EXPECT_EQ(engine.counters().cache_bytes, 0);
}

TEST_P(Scopes, AForkKeepsItsScopeAndARestoreTakesTheOneGiven) {
  const Engine engine = make();
  const Sequence original = started(engine, secret("one"), 2);
  EXPECT_EQ(original.fork().run().evaluated_tokens, 6);
  EXPECT_EQ(engine.generate(secret("")).cached_tokens, 0);

  const Engine other = make();
  other.sequence().restore(original.save(), {}, {.cache_scope = "two"});
  EXPECT_EQ(other.generate(secret("one")).cached_tokens, 0);
  EXPECT_EQ(other.generate(secret("")).cached_tokens, 0);
  EXPECT_GT(other.generate(secret("two")).cached_tokens, 100);
}

INSTANTIATE_TEST_SUITE_P(Runtime, Scopes, testing::Bool(),
                         [](const auto& entry) { return entry.param ? "Paged" : "Unpaged"; });

}  // namespace
}  // namespace nextok::test
