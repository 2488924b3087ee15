#include "bench/rows.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <random>

namespace nextok::bench {
namespace {

constexpr std::size_t kRows = 16;
constexpr int kPeaks = 200;

std::vector<float> flat_row(std::mt19937& random, std::size_t vocabulary) {
  std::normal_distribution<float> normal(0, 2.5F);
  std::vector<float> row(vocabulary);
  std::ranges::generate(row, [&] { return normal(random); });
  return row;
}

std::vector<float> peaked_row(std::mt19937& random, std::size_t vocabulary) {
  std::vector<float> row = flat_row(random, vocabulary);
  std::uniform_int_distribution<std::size_t> id(0, vocabulary - 1);
  std::normal_distribution<float> noise(0, 0.25F);
  // The best go in last, so that an id drawn twice cannot cost the row its peak.
  for (int rank = kPeaks; rank >= 1; --rank) {
    row[id(random)] = 22 - 2.2F * std::log(static_cast<float>(rank)) + noise(random);
  }
  return row;
}

template <class MakeRow>
RowSet rows_of(std::string kind, std::size_t vocabulary, const MakeRow& make_row) {
  std::mt19937 random(1);
  RowSet set = {.kind = std::move(kind)};
  for (std::size_t i = 0; i < kRows; ++i) {
    set.rows.push_back(make_row(random, vocabulary));
  }
  return set;
}

}  // namespace

RowSet peaked_rows(std::size_t vocabulary) { return rows_of("peaked", vocabulary, peaked_row); }

std::vector<RowSet> synthetic_rows() {
  std::vector<RowSet> sets;
  for (const std::size_t vocabulary : {49'152U, 151'936U, 248'320U}) {
    sets.push_back(peaked_rows(vocabulary));
    sets.push_back(rows_of("flat", vocabulary, flat_row));
  }
  return sets;
}

}  // namespace nextok::bench
