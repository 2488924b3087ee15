#include "sampling/random_case.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "sampling/arithmetic.h"

namespace nextok::test {
namespace {

using sampling::kHighestScore;
using sampling::kNoCandidate;

void add_peaks(Random& random, std::vector<float>& row, bool side_by_side) {
  const std::size_t start = random.below(row.size());
  const auto height = random.one_of<double>({12, 16, 22});
  const auto slope = random.one_of<double>({0.7, 1.2, 2.2});
  for (std::size_t rank = 1; rank <= 200; ++rank) {
    const std::size_t id = side_by_side ? (start + rank * 7 % 200) : random.below(row.size());
    const double peak = height - slope * sampling::ln(static_cast<double>(rank));
    row[id % row.size()] = static_cast<float>(peak) + random.bell() / 4;
  }
}

void keep_few(Random& random, std::vector<float>& row, float others) {
  const std::size_t one_in = row.size() / random.one_of<std::size_t>({2, 10, 300}) + 2;
  const std::size_t kept = random.below(row.size());
  for (std::size_t id = 0; id < row.size(); ++id) {
    row[id] = id == kept || random.one_in(one_in) ? row[id] : others;
  }
}

// Truncates, which serves as well as rounding for making rows.
std::uint16_t narrow(float value, LogitType type) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (type == LogitType::bf16) {
    return static_cast<std::uint16_t>(bits >> 16U);
  }
  const float magnitude = std::min(std::abs(value), 65504.0F);
  const std::uint32_t half = std::bit_cast<std::uint32_t>(magnitude * 0x1p-112F) >> 13U;
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | (std::isinf(value) ? 0x7C00U : half));
}

// Half of them from among the row's best, where they can change the pick.
std::vector<Token> random_tokens(Random& random, const std::vector<Token>& best, std::size_t size,
                                 std::size_t count) {
  std::vector<Token> tokens(count);
  for (Token& token : tokens) {
    token =
        random.one_in(2) ? best[random.below(best.size())] : static_cast<Token>(random.below(size));
  }
  return tokens;
}

SamplingSettings random_filters(Random& random) {
  SamplingSettings settings;
  settings.seed = random.bits();
  settings.temperature = random.one_in(6)
                             ? random.one_of<double>({1e-50, 1e-7, 1e-4, 50, 1e7, 1e300})
                             : random.one_of<double>({0, 0.3, 0.7, 1, 1, 1, 1.5});
  if (random.one_in(3)) {
    settings.top_k = random.one_of<std::int64_t>({-1, 1, 2, 20, 40, 113, 1000, 5000, 1LL << 40});
  }
  if (random.one_in(2)) {
    settings.top_p = random.one_of<double>({0, 1e-8, 0.3, 0.5, 0.8, 0.9, 0.95, 0.99, 1 - 1e-16});
  }
  if (random.one_in(3)) {
    settings.min_p = random.one_of<double>({1e-320, 1e-9, 1e-4, 0.01, 0.05, 0.3, 1});
  }
  settings.temperature_first = random.one_in(3);
  settings.top_p_prefilter = random.one_in(10) ? 64 : 0;
  settings.draw = random.one_in(4) ? Draw::gumbel : Draw::cdf;
  return settings;
}

void add_penalties(Random& random, SamplingSettings& settings) {
  settings.repetition_penalty = random.one_of<double>({1, 1.1, 1.1, 2, 0.5, 1e38, 1e-40});
  settings.repetition_window = random.one_of<std::int64_t>({-1, 0, 1, 5, 64});
  settings.presence_penalty = random.one_of<double>({0, 0, 1.5, 30, -2, 3e38});
  settings.frequency_penalty = random.one_of<double>({0, 0, 0.3, -0.7, 3e38, -3e38});
  settings.penalty_window = random.one_of<std::int64_t>({-1, -1, 0, 3, 50});
  settings.penalize_prompt = random.one_in(2);
}

std::vector<std::uint32_t> random_mask(Random& random, std::size_t size) {
  std::vector<std::uint32_t> mask(mask_words(size));
  const auto share = random.one_of<double>({0.0005, 0.02, 0.5, 0.99, 0.9999});
  for (std::size_t id = 0; id < 32 * mask.size(); ++id) {
    mask[id / 32] |= static_cast<std::uint32_t>(random.uniform() < share) << (id % 32);
  }
  const std::size_t kept = random.below(size);
  mask[kept / 32] |= 1U << (kept % 32);
  return mask;
}

}  // namespace

std::vector<float> random_row(Random& random, Shape shape, std::size_t size) {
  std::vector<float> row(size);
  std::ranges::generate(row, [&] { return 2.5F * random.bell(); });
  switch (shape) {
    case Shape::flat:
      break;
    case Shape::peaked:
    case Shape::neighbours:
      add_peaks(random, row, shape == Shape::neighbours);
      break;
    case Shape::all_equal:
      std::ranges::fill(row, random.one_of<float>({0, -7.5F, 1e30F}));
      break;
    case Shape::ties:
      std::ranges::transform(row, row.begin(), [](float x) { return std::round(x / 2); });
      break;
    case Shape::ascending:
      std::ranges::sort(row);
      break;
    case Shape::descending:
      std::ranges::sort(row, std::greater());
      break;
    case Shape::mostly_minus_infinity:
      keep_few(random, row, kNoCandidate);
      break;
    case Shape::mostly_very_low:
      keep_few(random, row, random.one_of<float>({-1e4F, -1e9F, -kHighestScore}));
      break;
    case Shape::extreme: {
      const auto largest = random.one_of<float>({0, 1e-39F, 1e20F, kHighestScore});
      std::ranges::generate(row, [&] {
        return random.one_of<float>(
            {0.0F, -0.0F, -1e-45F, -3e-39F, largest, -largest, kNoCandidate});
      });
      break;
    }
  }
  return row;
}

RandomCase::RandomCase(std::uint64_t seed, std::size_t size) {
  Random random(seed);
  const auto shape = random.one_in(4) ? Shape::peaked : static_cast<Shape>(random.below(kShapes));
  row = random_row(random, shape, size);
  type = random.one_of({LogitType::f32, LogitType::f32, LogitType::f16, LogitType::bf16});
  if (type != LogitType::f32) {
    for (const float value : row) {
      halves.push_back(narrow(value, type));
    }
    for (std::size_t id = 0; id < size; ++id) {
      row[id] = logits()[id];
    }
  }

  std::vector<Token> ids(size);
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<Token> best(std::min<std::size_t>(size, 30));
  std::ranges::partial_sort_copy(ids, best, [&](Token a, Token b) {
    return std::pair(row[static_cast<std::size_t>(a)], b) >
           std::pair(row[static_cast<std::size_t>(b)], a);
  });

  settings = random_filters(random);
  if (random.one_in(3)) {
    add_penalties(random, settings);
    prompt = random_tokens(random, best, size, random.below(80));
    reply = random_tokens(random, best, size, random.one_of<std::size_t>({0, 1, 10, 64, 900}));
  }
  if (random.one_in(4)) {
    const auto biased = random_tokens(random, best, size, random.below(20));
    for (const Token token : std::set(biased.begin(), biased.end())) {
      settings.logit_bias.push_back(
          {token, random.one_of<double>({-100, -5, -0.5, 0, 2, 18, 100})});
    }
    settings.banned_tokens = random_tokens(random, best, size, random.below(6));
  }
  if (random.one_in(4)) {
    mask = random_mask(random, size);
  }
}

Logits RandomCase::logits() const {
  return type == LogitType::f32 ? Logits(row) : Logits(halves.data(), halves.size(), type);
}

}  // namespace nextok::test
