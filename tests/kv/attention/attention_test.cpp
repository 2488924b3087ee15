#include <atomic>
#include <cmath>
#include <cstring>
#include <thread>

#include "base/narrow.h"
#include "kv/attention/reference.h"
#include "kv/tokens.h"
#include "support/expect_error.h"

namespace nextok::kv {
namespace {

using test::throws;

bool same_bits(const Tokens& a, const Tokens& b) {
  return std::memcmp(a.numbers.data(), b.numbers.data(), a.numbers.size() * sizeof(float)) == 0;
}

Tokens attended(const HostCache& cache, const Tokens& queries, std::optional<float> scale = {}) {
  Tokens output(queries.shape);
  attend({.cache = &cache, .queries = queries.view(), .output = output.target(), .scale = scale});
  return output;
}

// The definition, in doubles, for one query that sees the first `seen` tokens.
std::vector<double> defined(const Contents& held, std::size_t head, const float* query,
                            std::size_t seen, double scale) {
  std::vector<double> output(held.keys.shape.head_size);
  double total = 0;
  for (std::size_t token = 0; token < seen; ++token) {
    const std::size_t first = held.keys.index(token, head);
    double score = 0;
    for (std::size_t i = 0; i < output.size(); ++i) {
      score += double{query[i]} * held.keys.numbers[first + i];
    }
    const double weight = std::exp(score * scale);
    total += weight;
    for (std::size_t i = 0; i < output.size(); ++i) {
      output[i] += weight * held.values.numbers[first + i];
    }
  }
  std::ranges::for_each(output, [&](double& sum) { sum /= total; });
  return output;
}

void expect_as_defined(const HostCache& cache, const Tokens& queries, std::optional<float> scale,
                       double tolerance) {
  const Contents held(cache);
  const Tokens output = attended(cache, queries, scale);
  const auto [tokens, heads, size] = queries.shape;
  for (std::size_t token = 0; token < tokens; ++token) {
    for (std::size_t head = 0; head < heads; ++head) {
      const std::size_t first = queries.index(token, head);
      const auto wanted =
          defined(held, head / (heads / cache.format().heads), &queries.numbers[first],
                  cache.offset() - tokens + token + 1, scale ? *scale : 1 / std::sqrt(size));
      for (std::size_t i = 0; i < size; ++i) {
        ASSERT_NEAR(output.numbers[first + i], wanted[i], tolerance)
            << "token " << token << " of " << cache.offset() << ", head " << head;
      }
    }
  }
}

class AttentionOver : public testing::TestWithParam<Format> {
 protected:
  static Tokens queries(std::size_t tokens, std::size_t sharing) {
    return {{tokens, GetParam().heads * sharing, GetParam().head_size}, 9};
  }
};

TEST_P(AttentionOver, MatchesTheDefinitionOnWhatReadsBack) {
  // An affine sum is the difference of two larger ones, for codes and biases, so it rounds more.
  const double tolerance = is_affine(GetParam().type) ? 3e-5 : 5e-6;
  HostCache cache = filled(GetParam(), 520);
  expect_as_defined(cache, queries(10, 3), {}, tolerance);
  // So sharp that most weights are 0, and 2^score overflows unless the highest is taken off.
  expect_as_defined(cache, queries(1, 7), 6.0F, 1e-3);
  for (const std::size_t length : {513U, 257U, 256U, 65U, 64U, 63U, 2U}) {
    cache.trim(length);
    expect_as_defined(cache, queries(2, 2), {}, tolerance);
  }
}

TEST_P(AttentionOver, GivesTheBitsOfTheScalarReference) {
  HostCache cache = filled(GetParam(), 580);
  const Tokens asked = queries(2, 1);
  const std::size_t size = GetParam().head_size;
  for (const auto& [length, scale] : {std::pair(580U, 0.1F), {257U, 3.0F}, {37U, 0.1F}}) {
    cache.trim(length);
    Tokens expected(asked.shape);
    for (std::size_t token = 0; token < 2; ++token) {
      for (std::size_t head = 0; head < GetParam().heads; ++head) {
        const std::size_t first = asked.index(token, head);
        std::ranges::copy(reference::attend(cache, head, length - 1 + token,
                                            {&asked.numbers[first], size}, scale),
                          &expected.numbers[first]);
      }
    }
    EXPECT_TRUE(same_bits(attended(cache, asked, scale), expected)) << length;
  }
}

TEST_P(AttentionOver, GivesTheSameBitsForEveryChunking) {
  constexpr std::size_t kPrefix = 240;
  constexpr std::size_t kTokens = 36;  // Past the end of a page and of a span.
  const Contents added(GetParam(), kTokens, 2);
  const Tokens asked = queries(kTokens, 5);
  HostCache cache = filled(GetParam(), kPrefix);
  const auto in_chunks = [&](std::size_t chunk) {
    cache.trim(kPrefix);  // What is trimmed stays in the page, and must not matter.
    Tokens output(asked.shape);
    for (std::size_t first = 0; first < kTokens; first += chunk) {
      const std::size_t count = std::min(chunk, kTokens - first);
      cache.append(added.keys.view(first, count), added.values.view(first, count));
      attend({&cache, asked.view(first, count), output.target(first, count)});
    }
    return output;
  };
  const Tokens singly = in_chunks(1);
  for (const std::size_t chunk : {3U, 17U, 36U}) {
    EXPECT_TRUE(same_bits(in_chunks(chunk), singly)) << chunk;
  }
}

TEST_P(AttentionOver, GivesTheSameBitsWithNeighboursThreadsAndASave) {
  const HostCache longer = filled(GetParam(), 530);
  const HostCache shorter = filled(GetParam(), 40, 2);
  HostCache both(GetParam());
  load(both, saved(*Cache::batch(std::array<const Cache*, 2>{&shorter, &longer})));
  const Tokens one = queries(1, 3);
  const Tokens many = queries(40, 3);
  Tokens in_place = one;
  Tokens output(many.shape);

  Attention attention;
  const std::array<Queries, 2> work = {
      {{&both, many.view(), output.target(), 0}, {&both, in_place.view(), in_place.target(), 1}}};
  attention.plan(std::span(work).last(1));
  EXPECT_EQ(attention.items(), 3 * GetParam().heads);  // One query is shared out by spans.
  attention.plan(work);
  std::atomic<std::size_t> taken = 0;
  const auto run_backwards = [&] {
    for (std::size_t n = ++taken; n <= attention.items(); n = ++taken) {
      attention.run(attention.items() - n);
    }
  };
  std::thread second(run_backwards);
  std::thread third(run_backwards);
  second.join();
  third.join();
  EXPECT_TRUE(same_bits(in_place, attended(longer, one)));
  EXPECT_TRUE(same_bits(output, attended(shorter, many)));
}

TEST_P(AttentionOver, ForksReadTheirCommonSpansOnceAndGiveTheSameBits) {
  // More forks than one item has room for. The first leaves the trunk inside its second span.
  constexpr std::size_t kForks = 11;
  std::vector<HostCache> forks(kForks, filled(GetParam(), 530));
  forks.front().trim(400);
  std::vector<Tokens> asked;
  for (std::size_t i = 0; i < kForks; ++i) {
    append_random(forks[i], 150 + i, 20 + i);
    asked.emplace_back(Shape{1 + i % 2, GetParam().heads * 2, GetParam().head_size}, i);
  }
  std::vector<Tokens> outputs = asked;
  std::vector<Queries> work;
  work.reserve(kForks);
  for (std::size_t i = 0; i < kForks; ++i) {
    work.push_back({.cache = &forks[i],
                    .queries = outputs[i].view(),
                    .output = outputs[i].target(),
                    .scale = 0.1F + 0.01F * static_cast<float>(i)});
  }

  Attention attention;
  attention.plan(std::span(work).subspan(1, 2));
  EXPECT_EQ(attention.items(), (1 + 1 + 2) * GetParam().heads);
  attention.plan(work);
  for (std::size_t item = 0; item < attention.items(); ++item) {
    attention.run(item);
  }
  for (std::size_t i = 0; i < kForks; ++i) {
    EXPECT_TRUE(same_bits(outputs[i], attended(forks[i], asked[i], work[i].scale))) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, AttentionOver,
                         testing::Values(Format{2, 64, Type::f32}, Format{1, 7, Type::f32},
                                         Format{3, 64, Type::f16}, Format{2, 16, Type::f16},
                                         Format{1, 80, Type::f16}, Format{1, 256, Type::f16},
                                         Format{1, 512, Type::bf16}, Format{1, 96, Type::bf16},
                                         Format{2, 64, Type::affine8},
                                         Format{1, 96, Type::affine8, {}, 32, true},
                                         Format{1, 128, Type::affine8, {}, 64, true},
                                         Format{1, 64, Type::affine4, {}, 32},
                                         Format{2, 64, Type::affine4, {}, 64, true},
                                         Format{1, 256, Type::affine4, {}, 64, true}),
                         testing::PrintToStringParamName());

TEST(Attention, TakesStridedViewsOfAnyScalar) {
  const HostCache cache = filled({1, 16, Type::f16}, 5);
  Tokens queries({2, 2, 16}, 3);
  std::vector<BFloat16> transposed(64);
  for (std::size_t i = 0; i < 64; ++i) {
    queries.numbers[i] = widen(transposed[i % 16 * 4 + i / 16] = base::to_bf16(queries.numbers[i]));
  }
  std::vector<Float16> output(64);
  attend({&cache, {transposed.data(), queries.shape, {2, 1, 4}}, {output.data(), queries.shape}});
  const Tokens wanted = attended(cache, queries);
  for (std::size_t i = 0; i < 64; ++i) {
    EXPECT_EQ(output[i].bits, base::to_f16(wanted.numbers[i]).bits);
  }
}

TEST(Attention, ReadsABatchAndItsPartsWithNoCast) {
  const HostCache first = filled({2, 64, Type::affine4}, 70, 1);
  const HostCache second = filled(first.format(), 9, 2);
  const auto batch = Cache::batch(std::array<const Cache*, 2>{&first, &second});
  const auto answer = [](const Cache& cache, std::size_t row) {
    Tokens queries({3, 4, 64}, 3);
    attend({&cache, queries.view(), queries.target(), row});
    return queries.numbers;
  };
  EXPECT_EQ(answer(*batch, 0), answer(first, 0));
  EXPECT_EQ(answer(*batch, 1), answer(second, 0));
  EXPECT_EQ(answer(*batch->split().at(1), 0), answer(second, 0));
}

TEST(Attention, RefusesWorkThatDoesNotFit) {
  const HostCache cache = filled({2, 16}, 3);
  const auto with_shape = [&](Shape shape) {
    return [&cache, shape] { attended(cache, Tokens(shape)); };
  };
  EXPECT_TRUE(throws<InputError>(with_shape({1, 3, 16}), {"multiple of 2 heads", "3 heads"}));
  EXPECT_TRUE(throws<InputError>(with_shape({1, 2, 32}), {"16 channels", "32 channels"}));
  EXPECT_TRUE(throws<InputError>(with_shape({4, 2, 16}), {"4 tokens", "holds 3"}));

  Tokens array({2, 2, 16});
  Attention attention;
  const auto planning = [&](Queries work) {
    return [&attention, work] { attention.plan({&work, 1}); };
  };
  planning({&cache, array.view(), array.target()})();
  EXPECT_TRUE(throws<InputError>(planning({&cache, array.view(), array.target(0, 1)}), {"output"}));
  EXPECT_TRUE(throws<InputError>(planning({&cache, array.view(), array.target(), 1}), {"row"}));
  EXPECT_TRUE(
      throws<InputError>(planning({&cache, array.view(), array.target(), 0, NAN}), {"nan"}));
  EXPECT_TRUE(throws<InputError>(planning({nullptr, array.view(), array.target()}), {"null"}));
  EXPECT_TRUE(throws<InputError>([&] { attention.run(0); }, {"item must be below 0"}));
  planning({&cache, array.view(0, 0), array.target(0, 0)})();
  EXPECT_EQ(attention.items(), 0U);
}

}  // namespace
}  // namespace nextok::kv
