// Every pick is the scalar reference's.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "sampling/cuda/harness.h"
#include "sampling/random_case.h"
#include "sampling/reference.h"

namespace nextok::test {
namespace {

namespace reference = sampling::reference;

std::vector<std::uint32_t> masks_of(const std::vector<RandomCase>& batch) {
  std::vector<std::uint32_t> masks;
  if (std::ranges::any_of(batch, [](const RandomCase& input) { return !input.mask.empty(); })) {
    for (const RandomCase& input : batch) {
      const std::size_t end = masks.size() + mask_words(input.row.size());
      masks.insert(masks.end(), input.mask.begin(), input.mask.end());
      masks.resize(end, ~0U);
    }
  }
  return masks;
}

// None if no candidate is left.
std::vector<reference::Candidate> survivors_of(const sampling::Chain& chain,
                                               const RandomCase& input) {
  try {
    return reference::survivors(chain, input.logits(), input.mask, input.prompt, input.reply);
  } catch (const LogitsError&) {
    return {};
  }
}

// The cases have one size, and are given as f32 unless they have one type as well.
void check_batch(const std::vector<RandomCase>& batch, std::uint32_t draws, std::uint64_t seed) {
  const std::size_t size = batch[0].row.size();
  const std::size_t first = seed % 2;
  const bool one_type = std::ranges::count(batch, batch[0].type, &RandomCase::type) ==
                        static_cast<std::ptrdiff_t>(batch.size());
  CudaSampler sampler({.sequences = first + batch.size(), .vocabulary = size, .history = 1000});
  std::vector<Logits> rows;
  std::vector<sampling::Chain> chains;
  std::vector<std::vector<reference::Candidate>> survivors;
  for (std::uint32_t i = 0; i < batch.size(); ++i) {
    const RandomCase& input = batch[i];
    const sampling::Chain& chain = chains.emplace_back(implemented_part(input.settings));
    sampler.start(test_stream(), first + i, chain.settings, input.prompt, i);
    sampler.push(test_stream(), first + i, input.reply);
    rows.push_back(one_type ? input.logits() : Logits(input.row));
    survivors.push_back(survivors_of(chain, input));
  }
  const DeviceRows device_rows(rows, seed % 3);
  const DeviceArray<std::uint32_t> masks(masks_of(batch));
  for (std::uint32_t draw = 0; draw < draws; ++draw) {
    const std::uint32_t position = draw * 0x9E3779B9U;
    const DeviceArray<std::uint32_t> positions(std::vector(batch.size(), position));
    const std::vector<Picked> picks = pick_now(sampler, device_rows,
                                               {.first_sequence = first,
                                                .masks = masks.data(),
                                                .positions = positions.data(),
                                                .advance = false});
    for (std::uint32_t i = 0; i < batch.size(); ++i) {
      const std::string what = "case " + std::to_string(seed) + " of size " + std::to_string(size) +
                               ", row " + std::to_string(i) + ", draw " + std::to_string(draw);
      const bool empty = survivors[i].empty();
      const sampling::RandomStreams rng = {
          .seed = chains[i].seed, .position = position, .choice = i};
      require_equal(picks[i].status, empty ? CudaStatus::no_candidate : CudaStatus::ok, what);
      require_equal(picks[i].token, empty ? -1 : reference::draw(chains[i], survivors[i], rng),
                    what);
    }
  }
}

void check_case(std::uint64_t seed, std::size_t size, std::uint32_t draws) {
  check_batch({RandomCase(seed, size)}, draws, seed);
}

RandomCase plain_case(std::vector<float> row, SamplingSettings settings) {
  RandomCase input(0, 1);
  input.type = LogitType::f32;
  input.row = std::move(row);
  input.settings = std::move(settings);
  input.mask.clear();
  input.prompt.clear();
  input.reply.clear();
  return input;
}

void small_rows(std::uint64_t effort) {
  for (std::uint64_t seed = 0; seed < 65 * effort; ++seed) {
    check_case(seed, 1 + seed * 33 % 520, 2);
  }
}

void rows_of_many_blocks(std::uint64_t effort) {
  for (std::uint64_t seed = 10'000; seed < 10'000 + 25 * effort; ++seed) {
    check_case(seed, 1000 + seed * 7919 % 19'000, 2);
  }
}

void real_vocabularies(std::uint64_t effort) {
  constexpr std::array<std::size_t, 4> kSizes = {151'936, 50'257, 248'320, 49'152};
  for (std::uint64_t seed = 20'000; seed < 20'000 + 2 * effort; ++seed) {
    check_case(seed, kSizes[seed % kSizes.size()], 2);
  }
}

void the_largest_row(std::uint64_t effort) {
  // The largest sum of weights, and the longest run of ties. The slowest builds take less.
  const std::size_t size = effort == 1 ? kMaxVocabulary / 32 : kMaxVocabulary;
  check_batch({plain_case(std::vector(size, 1.0F), {.temperature = 1, .seed = 1})}, 1, 0);
  for (std::uint64_t seed = 30'000; seed < 30'000 + effort / 8; ++seed) {
    check_case(seed, kMaxVocabulary, 1);
  }
}

void mixed_batches(std::uint64_t effort) {
  for (std::uint64_t seed = 40'000; seed < 40'000 + 4 * effort; ++seed) {
    std::vector<RandomCase> batch;
    const auto type = static_cast<LogitType>(seed / 4 % 3);
    const std::size_t rows = seed % 100 == 99 ? 130 : 2 + seed % 5;
    for (std::uint64_t next = seed * 10'000; batch.size() < rows; ++next) {
      if (RandomCase input(next, 2000 + seed % 1009); input.type == type) {
        batch.push_back(std::move(input));
      }
    }
    check_batch(batch, 2, seed);
  }
}

// A top_k on each side of kMaxTop, on rows that overflow the list of candidates or fill one bin.
void top_k_at_the_edges(std::uint64_t effort) {
  Random random(1);
  for (std::uint64_t seed = 0; seed < 10 * effort; ++seed) {
    const SamplingSettings settings = {
        .temperature = random.one_of<double>({2, 1e4}),
        .top_k = random.one_of<std::int64_t>({50, 127, 128, 129, 513, 5999, 6000, 6001}),
        .top_p = random.one_of<double>({1, 1, 0.99}),
        .seed = seed,
        .draw = random.one_in(3) ? Draw::gumbel : Draw::cdf};
    const auto shape = static_cast<Shape>(seed % kShapes);
    check_batch({plain_case(random_row(random, shape, 6000), settings)}, 2, seed);
  }
}

// An estimated mass cannot tell a top_p just below a token's cumulative probability from one just
// above it. The Gumbel draw at a high temperature then shows whether the next token survived.
void nuclei_that_end_on_an_edge(std::uint64_t effort) {
  Random random(2);
  for (std::uint64_t seed = 0; seed < 2 * effort; ++seed) {
    const std::vector<float> row = random_row(random, Shape::peaked, 3000);
    std::vector<float> ranked = row;
    std::ranges::sort(ranked, std::greater());
    std::vector<double> sums;
    std::uint64_t sum = 0;
    for (const float score : ranked) {
      sum += sampling::weight_of(sampling::exponent_of(score, ranked[0], 1));
      sums.push_back(static_cast<double>(sum));
    }
    for (const double nudge : {-0.5, 0.5}) {
      const SamplingSettings settings = {.temperature = 100,
                                         .top_p = (sums[seed % 2] + nudge) / sums.back(),
                                         .seed = seed,
                                         .draw = Draw::gumbel};
      check_batch({plain_case(row, settings)}, 4, seed);
    }
  }
}

void draws_where_bounds_decide(std::uint64_t effort) {
  Random random(3);
  for (std::uint64_t seed = 0; seed < 4 * effort; ++seed) {
    const SamplingSettings settings = {.temperature = random.one_of<double>({0.7, 1, 1.3}),
                                       .top_k = random.one_of<std::int64_t>({0, 0, 300}),
                                       .top_p = random.one_of<double>({1, 1, 0.8, 0.95}),
                                       .min_p = random.one_of<double>({0, 0, 1e-4, 0.02}),
                                       .temperature_first = random.one_in(3),
                                       .seed = random.bits()};
    check_batch({plain_case(random_row(random, Shape::peaked, 3000), settings)}, 8, seed);
  }
}

}  // namespace

std::vector<CudaCheck> parity_checks() {
  return {{"small_rows", small_rows},
          {"rows_of_many_blocks", rows_of_many_blocks},
          {"real_vocabularies", real_vocabularies},
          {"the_largest_row", the_largest_row},
          {"mixed_batches", mixed_batches},
          {"top_k_at_the_edges", top_k_at_the_edges},
          {"nuclei_that_end_on_an_edge", nuclei_that_end_on_an_edge},
          {"draws_where_bounds_decide", draws_where_bounds_decide}};
}

}  // namespace nextok::test
