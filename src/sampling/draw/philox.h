#pragma once

#include <array>
#include <cstdint>

namespace nextok::sampling {

using PhiloxWords = std::array<std::uint32_t, 4>;

inline constexpr int kPhiloxRounds = 10;
inline constexpr std::array<std::uint32_t, 2> kPhiloxMultipliers = {0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<std::uint32_t, 2> kPhiloxKeySteps = {0x9E3779B9, 0xBB67AE85};

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011).
constexpr PhiloxWords philox(PhiloxWords counter, std::uint64_t key) {
  // Copies, since CUDA device code cannot index a host constant.
  constexpr auto kMultipliers = kPhiloxMultipliers;
  constexpr auto kKeySteps = kPhiloxKeySteps;
  auto key0 = static_cast<std::uint32_t>(key);
  auto key1 = static_cast<std::uint32_t>(key >> 32U);
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const std::uint64_t first = std::uint64_t{kMultipliers[0]} * counter[0];
    const std::uint64_t second = std::uint64_t{kMultipliers[1]} * counter[2];
    counter = {static_cast<std::uint32_t>(second >> 32U) ^ counter[1] ^ key0,
               static_cast<std::uint32_t>(second),
               static_cast<std::uint32_t>(first >> 32U) ^ counter[3] ^ key1,
               static_cast<std::uint32_t>(first)};
    key0 += kKeySteps[0];
    key1 += kKeySteps[1];
  }
  return counter;
}

// Each use of randomness has its own stream, so that one never shifts another's numbers.
enum class Stream : std::uint8_t {
  cdf = 0,
  gumbel = 1,
  draft = 2,
  acceptance = 3,
  residual = 4,
  xtc = 5,
};

// A number strictly between 0 and 1: an odd multiple of 2^-53.
class Uniform {
 public:
  constexpr explicit Uniform(std::uint64_t bits) : numerator_(bits >> 11U | 1U) {}

  [[nodiscard]] constexpr double value() const { return static_cast<double>(numerator_) * 0x1p-53; }

  // floor(value() * total), exactly.
  [[nodiscard]] constexpr std::uint64_t share_of(std::uint64_t total) const {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(numerator_) * total) >> 53U);
  }

 private:
  std::uint64_t numerator_;
};

// The random streams of one pick. They have no state: each number is a function of these fields,
// the stream and an id, so the order of draws does not matter.
struct RandomStreams {
  std::uint64_t seed = 0;
  std::uint32_t position = 0;
  std::uint32_t choice = 0;

  [[nodiscard]] constexpr Uniform uniform(Stream stream, std::uint32_t id = 0) const {
    const PhiloxWords words =
        philox({position, choice, static_cast<std::uint32_t>(stream), id}, seed);
    return Uniform(std::uint64_t{words[0]} << 32U | words[1]);
  }
};

}  // namespace nextok::sampling
