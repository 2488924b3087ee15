// Caches with a sliding window.

#include "kv/attention/reference.h"
#include "kv/tokens.h"
#include "support/expect_error.h"

namespace nextok::kv::window_test {
namespace {

using test::throws;

Format windowed(std::size_t window, Type type = Type::f16) {
  return {.heads = 1, .head_size = 64, .type = type, .rotate = is_affine(type), .window = window};
}

// The outputs for all the tokens, which are appended in chunks.
Tokens in_chunks(HostCache& cache, const Contents& added, Tokens queries, std::size_t chunk) {
  for (std::size_t first = 0; first < queries.shape.tokens; first += chunk) {
    const std::size_t count = std::min(chunk, queries.shape.tokens - first);
    cache.append(added.keys.view(first, count), added.values.view(first, count));
    attend({&cache, queries.view(first, count), queries.target(first, count)});
  }
  return queries;
}

class WindowedAttention : public testing::TestWithParam<Format> {};

TEST_P(WindowedAttention, GivesTheBitsOfTheReferenceForEveryChunking) {
  constexpr std::size_t kTokens = 600;
  const Contents added(GetParam(), kTokens, 1);
  const Tokens queries({kTokens, 2, 64}, 2);
  HostCache whole(GetParam());
  const Tokens expected = in_chunks(whole, added, queries, kTokens);
  for (std::size_t token = 0; token < kTokens; token += 13) {
    const std::size_t at = queries.index(token, 1);
    const auto output = reference::attend(whole, 0, token + 1, {&queries.numbers[at], 64}, 0.125F);
    ASSERT_TRUE(std::ranges::equal(output, std::span(expected.numbers).subspan(at, 64))) << token;
  }
  for (const std::size_t chunk : {1U, 7U, 100U}) {
    HostCache cache(GetParam());
    EXPECT_EQ(in_chunks(cache, added, queries, chunk).numbers, expected.numbers) << chunk;
    EXPECT_GT(cache.first_stored(), 0);
  }
}

TEST_P(WindowedAttention, IsPlainAttentionOverTheWindowsTokens) {
  const std::size_t window = GetParam().window;
  const Contents added(GetParam(), 530, 1);
  HostCache cache(GetParam());
  HostCache plain(windowed(0, GetParam().type));
  cache.append(added.keys.view(), added.values.view());
  plain.append(added.keys.view(530 - window, window), added.values.view(530 - window, window));
  Tokens actual({1, 2, 64}, 2);
  Tokens expected = actual;
  attend({&cache, actual.view(), actual.target()});
  attend({&plain, expected.view(), expected.target()});
  for (std::size_t at = 0; at < actual.numbers.size(); ++at) {
    ASSERT_NEAR(actual.numbers[at], expected.numbers[at], 3e-5);
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, WindowedAttention,
                         testing::Values(windowed(1), windowed(5, Type::f32),
                                         windowed(64, Type::affine8), windowed(300, Type::affine4),
                                         windowed(257, Type::bf16)),
                         testing::PrintToStringParamName());

TEST(WindowedAttentionOfForks, ReadsCommonSpansOnceAndGivesTheSameBits) {
  std::vector<HostCache> forks(2, filled(windowed(600), 1000));
  append_random(forks[0], 30, 5);
  append_random(forks[1], 200, 6);
  const Tokens asked({1, 2, 64}, 3);
  std::vector<Tokens> together(2, asked);
  Attention attention;
  attention.plan(std::array{Queries{forks.data(), asked.view(), together[0].target()},
                            Queries{&forks[1], asked.view(), together[1].target()}});
  EXPECT_EQ(attention.items(), 4 + 3);  // The second's window begins inside their common span.
  forks[1].trim(1040);
  attention.plan(std::array{Queries{forks.data(), asked.view(), together[0].target()},
                            Queries{&forks[1], asked.view(), together[1].target()}});
  EXPECT_EQ(attention.items(), 4 + 4 - 1);
  for (std::size_t item = 0; item < attention.items(); ++item) {
    attention.run(item);
  }
  for (std::size_t index = 0; index < 2; ++index) {
    Tokens alone = asked;
    attend({&forks[index], alone.view(), alone.target()});
    EXPECT_EQ(together[index].numbers, alone.numbers);
  }
}

TEST(Window, FreesOldPagesAndKeepsItsRollback) {
  HostCache cache(windowed(100));
  const HostCache early = [&] {
    append_random(cache, 150, 1);
    return cache;
  }();
  const std::string early_bytes = saved(early);
  while (cache.offset() < 3000) {
    append_random(cache, 10, cache.offset());
    ASSERT_LE(cache.capacity(), 100 + 64 + 10 + 2 * kPageTokens);
    ASSERT_LE(cache.shortest_trim(), cache.offset() - 10 - 64);
  }
  EXPECT_EQ(saved(early), early_bytes);
  EXPECT_EQ(saved(cache).size(), cache.saved_size());
  const std::size_t shortest = cache.shortest_trim();
  const std::size_t first = cache.first_stored();
  Tokens one({1, 1, 64});
  EXPECT_TRUE(
      throws<InputError>([&] { cache.trim(shortest - 1); }, {"window", std::to_string(shortest)}));
  EXPECT_TRUE(
      throws<InputError>([&] { cache.read(first - 1, one.target(), one.target()); }, {"freed"}));
  EXPECT_TRUE(throws<InputError>([&] { return cache.page(0); }, {"freed"}));
  cache.trim(shortest);
  EXPECT_TRUE(throws<InputError>([&] { attend({&cache, one.view(), one.target()}); }, {"freed"}));
  append_random(cache, 1, 1);
  attend({&cache, one.view(), one.target()});
  cache.trim(0);
  EXPECT_EQ(cache.first_stored(), 0);
}

TEST(Window, ShowsInTheMaskAndMustMatchInASave) {
  const HostCache cache = filled(windowed(2), 4);
  EXPECT_EQ(cache.causal_mask(2), (std::vector<std::uint8_t>{0, 1, 1, 0, 0, 0, 1, 1}));
  for (const std::size_t window : {0U, 3U}) {
    HostCache other(windowed(window));
    EXPECT_TRUE(throws<InputError>([&] { load(other, saved(cache)); }, {"a window of 2"}));
    EXPECT_EQ(saved(other).size(), other.saved_size());
  }
  EXPECT_TRUE(throws<InputError>([] { validate({.heads = 1, .head_size = 8, .rollback = 5}); },
                                 {"rollback"}));
}

}  // namespace
}  // namespace nextok::kv::window_test
