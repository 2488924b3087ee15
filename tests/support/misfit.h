#pragma once

#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

namespace nextok::test {

// The chi-square statistic in standard deviations above its mean, by Wilson and Hilferty's cube
// root. Rare tokens are pooled, and a token that should never come makes it infinite.
inline double misfit(const std::vector<double>& counts, const std::vector<double>& shares) {
  const double draws = std::accumulate(counts.begin(), counts.end(), 0.0);
  double statistic = 0;
  double freedom = -1;
  double seen = 0;
  double due = 0;
  for (std::size_t i = counts.size(); i-- > 0;) {
    if (shares[i] == 0 && counts[i] > 0) {
      return HUGE_VAL;
    }
    seen += counts[i];
    due += shares[i] * draws;
    if (due >= 50) {
      statistic += (seen - due) * (seen - due) / due;
      freedom += 1;
      seen = due = 0;
    }
  }
  const double variance = 2 / (9 * freedom);
  return (std::cbrt(statistic / freedom) - 1 + variance) / std::sqrt(variance);
}

}  // namespace nextok::test
