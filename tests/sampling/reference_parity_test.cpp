// Every kernel that this CPU can run returns the scalar reference's token and survivors.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "sampling/penalties/history.h"
#include "sampling/picker.h"
#include "sampling/random_case.h"
#include "sampling/reference.h"
#include "sampling/simd/kernels.h"
#include "support/expect_error.h"

namespace nextok::sampling {
namespace {

using reference::Candidate;
using test::RandomCase;

TokenCounts count_history(const Chain& chain, const RandomCase& input) {
  TokenCounts counts(chain.windows, input.prompt);
  std::vector<Token> tokens = input.prompt;
  for (const Token token : input.reply) {
    tokens.push_back(token);
    counts.add_last(tokens);
  }
  return counts;
}

void expect_survivors(const Kernels& kernels, const Pick& pick,
                      const std::vector<Candidate>& expected) {
  const double temperature = pick.chain->is_greedy ? 1 : pick.chain->temperature;
  const auto exponent = [&](const Candidate& candidate) {
    return (double{candidate.score} - expected.front().score) / temperature;
  };
  // Where the f32 difference overflows, the definition gives the token no weight.
  double mass = 0;
  for (const Candidate& candidate : expected) {
    mass +=
        std::isinf(candidate.score - expected.front().score) ? 0 : std::exp(exponent(candidate));
  }
  const std::vector<TokenLogprob> actual = list_survivors(kernels, pick);
  ASSERT_EQ(actual.size(), expected.size()) << kernels.name;
  const auto wrong =
      std::ranges::mismatch(actual, expected, {}, &TokenLogprob::token, &Candidate::token);
  ASSERT_TRUE(wrong.in1 == actual.end()) << kernels.name << " at " << wrong.in1 - actual.begin();
  EXPECT_NEAR(actual.front().logprob, -std::log(mass), 1e-5) << kernels.name;
}

void check_case(std::uint64_t seed, std::size_t size, std::uint32_t draws) {
  SCOPED_TRACE(testing::Message() << "case " << seed << " of size " << size);
  const RandomCase input(seed, size);
  const Chain chain(input.settings);
  const TokenCounts counts = count_history(chain, input);
  Pick pick = {
      .chain = &chain, .logits = input.logits(), .mask = input.mask, .counts = &counts.pages()};

  std::vector<Candidate> survivors;
  try {
    survivors = reference::survivors(chain, pick.logits, pick.mask, input.prompt, input.reply);
  } catch (const LogitsError&) {
    for (const Kernels& kernels : supported_kernels()) {
      EXPECT_TRUE(
          test::throws<LogitsError>([&] { return pick_token(kernels, pick); }, {"no candidate"}));
    }
    return;
  }

  Logprobs raw;
  Logprobs policy;
  for (std::uint32_t position = 0; position < draws; ++position) {
    pick.rng = {.seed = chain.seed, .position = position, .choice = position % 3};
    const Token expected = reference::draw(chain, survivors, pick.rng);
    // Capturing takes other paths to the same token.
    const LogprobCapture capture =
        position == 1 ? LogprobCapture{&raw, &policy, 3} : LogprobCapture{};
    for (const Kernels& kernels : supported_kernels()) {
      ASSERT_EQ(pick_token(kernels, pick, capture), expected) << kernels.name << " at " << position;
    }
  }
  for (const Kernels& kernels : supported_kernels()) {
    expect_survivors(kernels, pick, survivors);
  }
}

TEST(ReferenceParity, EverySizeFromOne) {
  for (std::size_t size = 1; size <= 520 && !HasFailure(); ++size) {
    for (std::uint64_t round = 0; round < 8; ++round) {
      check_case(size * 8 + round, size, 4);
    }
  }
}

TEST(ReferenceParity, RowsOfManyBlocks) {
  for (std::uint64_t seed = 10'000; seed < 11'200 && !HasFailure(); ++seed) {
    check_case(seed, 1000 + seed * 7919 % 19'000, 6);
  }
}

TEST(ReferenceParity, RealVocabularies) {
  std::uint64_t seed = 20'000;
  for (const std::size_t size : {49'152U, 50'257U, 151'936U, 248'320U}) {
    for (int round = 0; round < 20 && !HasFailure(); ++round) {
      check_case(seed++, size, 3);
    }
  }
}

TEST(ReferenceParity, TheLargestRow) {
  for (std::uint64_t seed = 30'000; seed < 30'003; ++seed) {
    check_case(seed, kMaxVocabulary, 2);
  }
}

void expect_reference(const SamplingSettings& settings, const std::vector<float>& row) {
  const Chain chain(settings);
  const Pick pick = {.chain = &chain, .logits = row, .rng = {chain.seed}};
  const Token expected =
      reference::draw(chain, reference::survivors(chain, row, {}, {}, {}), pick.rng);
  for (const Kernels& kernels : supported_kernels()) {
    EXPECT_EQ(pick_token(kernels, pick), expected) << kernels.name;
  }
}

TEST(ReferenceParity, TheLargestTopKHasATailThatWeighsNearly64Bits) {
  std::vector<float> row(kMaxVocabulary, -5.6F);
  row[0] = 0;
  row[1] = -5.5F;
  expect_reference(
      {.temperature = 1, .top_k = 1'048'367, .top_p = 0.5, .banned_tokens = {0}, .seed = 7}, row);
}

TEST(ReferenceParity, ABannedTokenFarAboveTheBestLeavesItsBlocksBoundStale) {
  std::vector<float> row(5000);
  row[0] = 1e20F;
  expect_reference({.temperature = 1, .banned_tokens = {0}, .seed = 7}, row);
}

// Bounds that are a little too tight err only on draws close to an edge, so this makes many draws
// from rows whose tail holds real mass.
TEST(ReferenceParity, ManyDrawsWhereBoundsDecide) {
  test::Random random(7);
  for (int round = 0; round < 60; ++round) {
    const std::vector<float> row = test::random_row(random, test::Shape::peaked, 6000);
    const Chain chain({.temperature = random.one_of<double>({0.7, 1, 1, 1.3}),
                       .top_p = random.one_of<double>({1, 0.8, 0.95, 0.99}),
                       .min_p = random.one_of<double>({0, 0, 1e-4}),
                       .temperature_first = random.one_in(3),
                       .seed = random.bits()});
    const auto survivors = reference::survivors(chain, row, {}, {}, {});
    for (std::uint32_t position = 0; position < 300; ++position) {
      const Pick pick = {.chain = &chain, .logits = row, .rng = {chain.seed, position}};
      ASSERT_EQ(pick_token(active_kernels(), pick), reference::draw(chain, survivors, pick.rng))
          << "round " << round << " at " << position;
    }
  }
}

// Rows from nearly even to steep, so that draws land in the head, in the bins and past them.
TEST(ReferenceParity, ManyDrawsOfEverySamplerThatUsesBounds) {
  test::Random random(8);
  for (int round = 0; round < 400; ++round) {
    const auto shape = random.one_of({test::Shape::peaked, test::Shape::flat, test::Shape::ties});
    std::vector<float> row = test::random_row(random, shape, random.one_of({700U, 9000U}));
    const auto scale = random.one_of<float>({0.6F, 1, 1, 1.5F, 3});
    std::ranges::transform(row, row.begin(), [&](float logit) { return logit * scale; });
    const Chain chain({.temperature = random.one_of<double>({0.7, 1, 1, 1.3}),
                       .top_k = random.one_of({0, 0, 0, 40}),
                       .top_p = random.one_of<double>({1, 1, 0.8, 0.95}),
                       .min_p = random.one_of<double>({0, 0, 0, 0.002}),
                       .temperature_first = random.one_in(4),
                       .seed = random.bits(),
                       .typical_p = random.one_of<double>({1, 1, 1, 0.3, 0.9}),
                       .xtc_probability = random.one_of<double>({0, 0, 1}),
                       .xtc_threshold = random.one_of<double>({0.01, 0.1}),
                       .dynatemp_range = random.one_of<double>({0, 0, 0.5})});
    const auto expected = reference::distribution(chain, row, {}, {}, {}, {});
    for (std::uint32_t position = 0; position < 100; ++position) {
      const Pick pick = {.chain = &chain, .logits = row, .rng = {chain.seed, position}};
      ASSERT_EQ(pick_token(active_kernels(), pick),
                reference::draw(chain, expected.survivors, pick.rng, expected.temperature))
          << "round " << round << " at " << position;
    }
  }
}

template <class Element>
void expect_broken_rows_fail(Element ordinary, Element broken, std::string_view name) {
  const Chain chain({});
  for (const std::size_t size : {1U, 127U, 128U, 300U}) {
    const std::vector<std::uint32_t> only_first = [&] {
      std::vector<std::uint32_t> mask(mask_words(size));
      mask[0] = 1;
      return mask;
    }();
    for (std::size_t id = 0; id < size; ++id) {
      std::vector<Element> row(size, ordinary);
      row[id] = broken;
      const Pick pick = {.chain = &chain, .logits = row, .mask = only_first};
      for (const Kernels& kernels : supported_kernels()) {
        ASSERT_TRUE(test::throws<LogitsError>([&] { return pick_token(kernels, pick); },
                                              {"logit " + std::to_string(id) + " is", name}))
            << kernels.name;
      }
    }
  }
}

TEST(ReferenceParity, NanAndInfinityAreFoundAnywhereEvenUnderAMask) {
  for (const float ordinary : {1.0F, kNoCandidate}) {
    expect_broken_rows_fail(ordinary, std::nanf(""), "NaN");
    expect_broken_rows_fail(ordinary, -std::nanf(""), "NaN");
    expect_broken_rows_fail(ordinary, kInfinity, "+inf");
  }
  expect_broken_rows_fail(Float16{0x3C00}, Float16{0xFC01}, "NaN");
  expect_broken_rows_fail(Float16{0x3C00}, Float16{0x7C00}, "+inf");
  expect_broken_rows_fail(BFloat16{0x3F80}, BFloat16{0xFF81}, "NaN");
  expect_broken_rows_fail(BFloat16{0x3F80}, BFloat16{0x7F80}, "+inf");
}

}  // namespace
}  // namespace nextok::sampling
