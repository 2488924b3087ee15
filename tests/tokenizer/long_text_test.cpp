#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support/expect_error.h"
#include "tokenizer/runs.h"

namespace nextok::test {
namespace {

using Tokens = std::vector<Token>;

// With time quadratic in a run, this would take hours.
TEST(LongText, AMegabyteOfOneCharacterIsEncodedUnderEveryRule) {
  for (const char* rule :
       {"gpt-2", "smollm", "llama-bpe", "qwen35", "llama4", "tekken", "deepseek-v3"}) {
    const tokenizer::Pipeline tokenizer = merging_runs().tokenizer({{"tokenizer.ggml.pre", rule}});
    const Token eight = tokenizer.encode("zzzzzzzz").at(0);
    EXPECT_TRUE(tokenizer.encode(std::string(1U << 20U, 'z')) == Tokens(1U << 17U, eight));
    for (const std::string_view unit : std::span(kRunUnits).subspan(1)) {
      const std::string text = repeat(unit, (1U << 20U) / unit.size());
      EXPECT_TRUE(tokenizer.decode(tokenizer.encode(text)) == base::to_utf8(text)) << rule << unit;
    }
  }
}

TEST(LongText, StopsAtTheContextAndWhenCancelled) {
  const tokenizer::Pipeline tokenizer = ByteBpe().tokenizer();
  const std::atomic<bool> cancel = true;
  for (const std::string& text : {repeat("a", 100000), repeat(" a", 50000)}) {
    EXPECT_TRUE(throws<ContextExceeded>(
        [&] { return tokenizer.encode(text, {.limits = {.context = 8000}}); },
        {"at least 8", "context is 8000"}));
    EXPECT_EQ(tokenizer.encode(text, {.limits = {.context = text.size()}}).size(), text.size());
    EXPECT_TRUE(throws<Cancelled>(
        [&] { return tokenizer.encode(text, {.limits = {.cancel = &cancel}}); }, {}));
  }
}

TEST(LongText, TheContextBoundsTheComposedText) {
  const tokenizer::Pipeline tokenizer =
      ByteBpe().tokenizer({{"nextok.tokenizer.normalizer", "nfc"}});
  const std::string text = repeat("\u1112\u1161\u11AB", 5000);
  EXPECT_EQ(tokenizer.encode(text, {.limits = {.context = 15000}}).size(), 15000U);
}

TEST(Threads, ShareATokenizer) {
  const std::string text = repeat("zzzz ab ZZ 777!!\n", 2000);
  const Tokens expected = merging_runs().tokenizer().encode(text);
  const tokenizer::Pipeline tokenizer = merging_runs().tokenizer();
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] { EXPECT_TRUE(tokenizer.encode(text) == expected); });
  }
  std::ranges::for_each(threads, &std::thread::join);
}

}  // namespace
}  // namespace nextok::test
