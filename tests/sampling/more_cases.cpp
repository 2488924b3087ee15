#include "sampling/more_cases.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace nextok::test {
namespace {

void add_dry(Random& random, MoreCase& input) {
  SamplingSettings& settings = input.settings;
  settings.dry_multiplier = random.one_of<double>({0.3, 0.8, 0.8, 5, 3e38, 1e-40});
  settings.dry_base = random.one_of<double>({1, 1.01, 1.75, 1.75, 3e38});
  settings.dry_allowed_length = random.one_of<std::int64_t>({0, 1, 2, 2, 5});
  settings.dry_penalty_last_n = random.one_of<std::int64_t>({-1, -1, -1, 1, 7, 64});

  std::vector<Token> alphabet = best_tokens(input.row, random.one_of<std::size_t>({1, 2, 5, 200}));
  const std::vector<Token> tokens =
      repetitive_tokens(random, alphabet, random.one_of<std::size_t>({0, 1, 3, 30, 100, 400}));
  const auto split = tokens.begin() + static_cast<std::ptrdiff_t>(random.below(tokens.size() + 1));
  input.prompt.assign(tokens.begin(), split);
  input.reply.assign(split, tokens.end());
  if (random.one_in(3)) {
    settings.dry_breaker_tokens = {alphabet.back()};
  }
  for (auto count = random.one_of<std::size_t>({0, 0, 1, 4}); count > 0; --count) {
    input.breakers.push_back(repetitive_tokens(random, alphabet, 1 + random.below(5)));
  }
}

}  // namespace

MoreCase::MoreCase(std::uint64_t seed, std::size_t size) : RandomCase(seed, size) {
  Random random(~seed);
  const std::size_t certain = random.below(5);
  const auto wants = [&](std::size_t sampler) { return random.one_in(5) || sampler == certain; };
  if (wants(0)) {
    add_dry(random, *this);
  }
  if (wants(1)) {
    settings.top_n_sigma = random.one_of<double>({1e-30, 0.3, 1, 1, 2.5, 5, 1e30});
  }
  if (wants(2)) {
    settings.typical_p = random.one_of<double>({0, 1e-4, 0.05, 0.2, 0.5, 0.9, 0.99, 1 - 1e-16});
  }
  if (wants(3)) {
    settings.xtc_probability = random.one_of<double>({0.5, 1});
    settings.xtc_threshold = random.one_of<double>({0, 1e-300, 1e-4, 0.003, 0.02, 0.1, 0.25, 0.5});
  }
  if (wants(4)) {
    settings.dynatemp_range = random.one_of<double>({1e-50, 0.2, 0.5, 1, 3, 1e300});
    settings.dynatemp_exponent = random.one_of<double>({0, 0.5, 1, 1, 2, 3e38});
  }
}

std::vector<Token> repetitive_tokens(Random& random, std::span<const Token> alphabet,
                                     std::size_t count) {
  std::vector<Token> tokens;
  while (tokens.size() < count) {
    if (tokens.empty() || !random.one_in(3)) {
      tokens.push_back(alphabet[random.below(alphabet.size())]);
      continue;
    }
    const std::size_t first = random.below(tokens.size());
    for (std::size_t i = 0, length = random.below(20); i < length; ++i) {
      tokens.push_back(tokens[first + i]);
    }
  }
  tokens.resize(count);
  return tokens;
}

std::vector<Token> best_tokens(std::span<const float> row, std::size_t count) {
  std::vector<Token> ids(row.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<Token> best(std::min(row.size(), count));
  const auto rank = [&](Token id) { return std::pair(-row[static_cast<std::size_t>(id)], id); };
  std::ranges::partial_sort_copy(ids, best, {}, rank, rank);
  return best;
}

}  // namespace nextok::test
