#include "runtime/native/elementary.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "sampling/arithmetic.h"

namespace nextok::runtime::native {
namespace {

// Adding this to a double below 2^51 rounds it to an integer, in the sum's low bits.
constexpr double kDoubleRounder = 0x1.8p52;

// 1 + x / (a (a + 1)) * (1 + x / ((a + 2) (a + 3)) * (...)): with x = -r^2, it is cos(r) for a = 1,
// and sin(r) / r for a = 2.
double alternating_series(double x, int first) {
  double sum = 1;
  for (int factor = first + 16; factor >= first; factor -= 2) {
    sum = 1 + x * sum * (1.0 / (factor * (factor + 1)));
  }
  return sum;
}

}  // namespace

double logarithm(double x) { return sampling::ln(x); }

float softplus(float x) {
  return std::max(x, 0.0F) + static_cast<float>(logarithm(1.0 + decay(x)));
}

double power(float base, float exponent) {
  const double scaled = logarithm(base) * exponent;
  const double rounded = scaled * std::numbers::log2e + (kDoubleRounder + 1023);
  const double r = scaled - (rounded - (kDoubleRounder + 1023)) * std::numbers::ln2;
  double series = 1;
  for (int term = 14; term >= 1; --term) {
    series = 1 + series * r / term;
  }
  return series * std::bit_cast<double>(std::bit_cast<std::uint64_t>(rounded) << 52U);
}

CosSin cos_sin(double angle) {
  // They add up to pi / 2. The first two have 22 bits, so their products with `quarters` are exact.
  constexpr std::array kQuarterTurn = {0x1.921fbp0, 0x1.5110bp-22, 0x1.18469898cc517p-44};
  const double rounded = angle * (2 * std::numbers::inv_pi) + kDoubleRounder;
  const double quarters = rounded - kDoubleRounder;
  double r = angle;
  for (const double part : kQuarterTurn) {
    r -= quarters * part;
  }
  const double cos = alternating_series(-r * r, 1);
  const double sin = r * alternating_series(-r * r, 2);
  const std::array<CosSin, 4> turned = {{{cos, sin}, {-sin, cos}, {-cos, -sin}, {sin, -cos}}};
  return turned[std::bit_cast<std::uint64_t>(rounded) % 4];
}

}  // namespace nextok::runtime::native
