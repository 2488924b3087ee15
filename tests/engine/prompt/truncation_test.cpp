#include <gtest/gtest.h>

#include "engine/fake_model.h"
#include "engine/replies.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

// 200 tokens, for a context of 64 that leaves 48 beside the reply: strides are 12.
Request long_request() {
  Request request = fake_request(fake_text(900, 1), 16);
  request.prompt.resize(200);
  return request;
}

TEST(KeepEnd, IsOptInAndSparesTheStart) {
  const Engine engine = fake_engine({.context = 64});
  Request request = long_request();
  EXPECT_TRUE(throws<InputError>([&] { return engine.generate(request); }, {"200", "64"}));
  for (const std::ptrdiff_t kept : {1, 10}) {
    request.keep_end = true;
    request.keep_start = kept == 1 ? 0 : kept;
    const Reply reply = engine.generate(request);
    EXPECT_EQ(reply.dropped_tokens, 156);
    EXPECT_EQ(reply.prompt_tokens, 200);
    EXPECT_NE(reply.warnings.at(0).find("156 tokens"), std::string::npos);
    Request cut = long_request();
    cut.prompt.erase(cut.prompt.begin() + kept, cut.prompt.begin() + kept + 156);
    EXPECT_EQ(reply.tokens, fake_reference(cut).tokens);
  }
  request.keep_start = 900;
  EXPECT_TRUE(throws<InputError>([&] { return engine.generate(request); }, {"200", "64"}));
  request.keep_end = false;
  EXPECT_TRUE(throws<SettingError>([&] { return engine.generate(request); }, {"keep_start"}));
}

TEST(Prefill, PicksNothingAndServesTheSameRequestLater) {
  const Engine engine = fake_engine({.context = 64});
  Request request = long_request();
  request.keep_end = true;
  const Reply prefilled = engine.prefill(request);
  EXPECT_EQ(prefilled.evaluated_tokens, 44);
  EXPECT_EQ(engine.counters().generated_tokens, 0);
  EXPECT_EQ(engine.generate(request).cached_tokens, 43);
}

}  // namespace
}  // namespace nextok::test
