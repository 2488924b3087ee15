#include <cmath>
#include <cstring>

#include "kv/tokens.h"
#include "support/expect_error.h"

namespace nextok::kv {
namespace {

using test::throws;

auto making(Format format) {
  return [format] { return HostCache(format); };
}

TEST(Format, IsLosslessByDefault) {
  const Contents given({2, 24}, 70, 1);
  const Contents held(filled({2, 24}, 70, 1));
  EXPECT_EQ(held.keys.numbers, given.keys.numbers);
  EXPECT_EQ(held.values.numbers, given.values.numbers);
}

TEST(Format, CostsTheDocumentedBytes) {
  EXPECT_EQ(bytes_per_token({3, 64, Type::f32}), 1536U);
  EXPECT_EQ(bytes_per_token({3, 64, Type::f16}), 768U);
  EXPECT_EQ(bytes_per_token({3, 64, Type::affine8}), 408U);  // 0.53 of f16's.
  EXPECT_EQ(bytes_per_token({3, 64, Type::affine4}), 216U);  // 0.28.
  EXPECT_EQ(bytes_per_token({3, 64, Type::affine4, {}, 32}), 240U);
}

TEST(Format, NamesItsTypes) {
  EXPECT_EQ(parse_type("affine4"), Type::affine4);
  EXPECT_EQ(parse_type("bf16"), Type::bf16);
  EXPECT_EQ(name(Type::affine8), "affine8");
  EXPECT_TRUE(throws<InputError>([] { return parse_type("q4_0"); }, {"'q4_0'", "f16, bf16"}));
}

TEST(Format, RefusesWhatCannotBeServed) {
  EXPECT_TRUE(throws<InputError>(making({0, 64}), {"heads", "not 0"}));
  EXPECT_TRUE(throws<InputError>(making({1, 513}), {"head_size", "not 513"}));
  EXPECT_TRUE(throws<InputError>(making({1, 80, Type::affine4}), {"affine4", "64", "not 80"}));
  EXPECT_TRUE(throws<InputError>(making({1, 64, Type::affine8, {}, 16}), {"group", "not 16"}));
  EXPECT_TRUE(throws<InputError>(making({1, 64, Type::f16, {}, 32}), {"group 32", "f16"}));
  EXPECT_TRUE(throws<InputError>(making({1, 64, Type::f16, {}, 64, true}), {"rotate", "f16"}));
  EXPECT_TRUE(throws<InputError>(making({.heads = 1, .head_size = 8, .context = 0}), {"context"}));
}

TEST(Cache, RefusesBadCallsAndStaysAsItWas) {
  HostCache cache = filled({.heads = 2, .head_size = 8, .context = 70}, 60);
  const std::string before = saved(cache);
  Tokens fit({11, 2, 8});
  const Tokens wide({1, 2, 9});
  const std::vector<Float16> halves(16);
  const auto appending = [&](View keys, View values, std::size_t row = 0) {
    return [=, &cache] { cache.append(keys, values, row); };
  };
  const View one = fit.view(0, 1);
  EXPECT_TRUE(throws<ContextFull>(appending(fit.view(), fit.view()), {"70", "60", "11"}));
  EXPECT_TRUE(throws<InputError>(appending(wide.view(), one), {"keys", "9 channels"}));
  EXPECT_TRUE(throws<InputError>(appending(one, fit.view()), {"values", "11 tokens"}));
  EXPECT_TRUE(throws<InputError>(appending(one, {halves.data(), one.shape}), {"f32, not f16"}));
  EXPECT_TRUE(
      throws<InputError>(appending({static_cast<float*>(nullptr), one.shape}, one), {"null"}));
  EXPECT_TRUE(throws<InputError>(appending(one, one, 1), {"row must be below 1"}));
  EXPECT_TRUE(throws<InputError>([&] { cache.trim(61); }, {"60", "61"}));
  EXPECT_TRUE(
      throws<InputError>([&] { cache.read(50, fit.target(), fit.target()); }, {"50", "60"}));
  EXPECT_TRUE(throws<InputError>([&] { return cache.page(1); }, {"page must be below 1"}));
  EXPECT_EQ(saved(cache), before);
  append_random(cache, 10, 2);
  EXPECT_EQ(cache.offset(), 70U);
}

TEST(Cache, RefusesNumbersThatItCannotStore) {
  for (const auto& [type, number] : {std::pair{Type::f32, NAN},
                                     {Type::bf16, -INFINITY},
                                     {Type::f16, 66000.0F},
                                     {Type::affine4, -66000.0F}}) {
    HostCache cache = filled({2, 64, type}, 60);
    const std::string before = saved(cache);
    Contents added(cache.format(), 10, 2);
    added.values.numbers[added.values.index(9, 1) + 5] = number;
    EXPECT_TRUE(throws<InputError>([&] { cache.append(added.keys.view(), added.values.view()); },
                                   {"values", "token 9, head 1", name(type)}));
    EXPECT_EQ(saved(cache), before);
    EXPECT_EQ(cache.capacity(), kPageTokens);
  }
}

TEST(Cache, FindsANumberThatItCannotStoreInEveryHeadAndChannel) {
  HostCache cache({.heads = 16, .head_size = 35, .type = Type::f16});
  for (std::size_t i = 0; i < std::size_t{16} * 35; ++i) {
    Tokens token({1, 16, 35});
    token.numbers[i] = i % 2 == 0 ? -NAN : 65505.0F;
    ASSERT_TRUE(throws<InputError>([&] { cache.append(token.view(), token.view()); },
                                   {"keys", "head " + std::to_string(i / 35) + ","}));
  }
}

TEST(Cache, GrowsByPagesThatNeverMove) {
  HostCache cache = filled({1, 8}, 1);
  const std::byte* first = cache.page(0).data();
  for (std::size_t length = 2; length <= 200; ++length) {
    append_random(cache, 1, length);
    EXPECT_EQ(cache.capacity(), (length + 63) / 64 * 64);
  }
  EXPECT_EQ(cache.page(0).data(), first);
  cache.trim(0);
  EXPECT_EQ(cache.capacity(), 0U);
}

TEST(Cache, AppendsFromANegativeStride) {
  const Tokens given({2, 1, 2}, 1);
  const View backwards(&given.numbers[2], given.shape, {-2, 0, 1});
  HostCache cache({1, 2});
  cache.append(backwards, backwards);
  const std::vector<float>& n = given.numbers;
  EXPECT_EQ(Contents(cache).keys.numbers, (std::vector{n[2], n[3], n[0], n[1]}));
}

TEST(Cache, MasksRowsOfUnequalLength) {
  const HostCache one = filled({1, 8}, 1);
  const HostCache three = filled({1, 8}, 3);
  const auto both = Cache::batch(std::array<const Cache*, 2>{&one, &three});
  EXPECT_EQ(both->offset(), 3U);
  EXPECT_EQ(both->offset(0), 1U);
  EXPECT_EQ(both->causal_mask(2), (std::vector<std::uint8_t>{0, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1}));
  EXPECT_TRUE(throws<InputError>([&] { return both->causal_mask(4); }, {"queries", "not 4"}));
}

TEST(Cache, BatchesOnlyCachesOfOneFormat) {
  const HostCache plain({1, 64, Type::affine4});
  const auto with = [&](const Cache* other) {
    return [&plain, other] { return Cache::batch(std::array<const Cache*, 2>{&plain, other}); };
  };
  const HostCache rotated({1, 64, Type::affine4, {}, 64, true});
  const HostCache small({1, 64, Type::affine4, {}, 64, false, 9});
  EXPECT_TRUE(throws<InputError>(with(&rotated), {"cannot batch", "rotated"}));
  EXPECT_TRUE(throws<InputError>(with(&small), {"context is 9"}));
  EXPECT_TRUE(throws<InputError>(with(nullptr), {"null"}));
  EXPECT_TRUE(throws<InputError>([] { return Cache::batch({}); }, {"at least one"}));
}

TEST(Cache, Keeps130000TokensOfBf16ThroughForkBatchSaveAndSplit) {
  constexpr std::size_t kTokens = 130'000;
  const Shape shape = {kTokens, 1, 64};
  // Token t is the window that begins at number t.
  std::vector<BFloat16> numbers(kTokens + 65);
  test::Random random(1);
  std::ranges::generate(
      numbers, [&] { return BFloat16{static_cast<std::uint16_t>(random.bits() & 0xBFFFU)}; });
  HostCache cache({1, 64, Type::bf16, Scalar::bf16});
  cache.append({numbers.data(), shape, {1, 0, 1}}, {&numbers[1], shape, {1, 0, 1}});
  auto fork = cache.fork();
  cache.trim(65'537);
  cache.append({numbers.data(), {1, 1, 64}}, {numbers.data(), {1, 1, 64}});
  load(cache, saved(*Cache::batch(std::array<const Cache*, 2>{&cache, fork.get()})));
  ASSERT_EQ(cache.offset(0), 65'538U);
  fork = std::move(cache.split().at(1));
  ASSERT_EQ(fork->offset(), kTokens);

  std::array<BFloat16, 64> key;
  std::array<BFloat16, 64> value;
  for (std::size_t token = 0; token < kTokens; ++token) {
    fork->read(token, {key.data(), {1, 1, 64}}, {value.data(), {1, 1, 64}});
    ASSERT_EQ(std::memcmp(key.data(), &numbers[token], sizeof(key)), 0) << token;
    ASSERT_EQ(std::memcmp(value.data(), &numbers[token + 1], sizeof(value)), 0) << token;
  }
}

}  // namespace
}  // namespace nextok::kv
