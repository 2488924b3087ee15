#include <cmath>
#include <cstring>

#include "base/narrow.h"
#include "kv/storage/codec.h"
#include "kv/tokens.h"

namespace nextok::kv {
namespace {

// Every pair of neighbours: each stays itself, the tie goes to the even one, the rest to the
// nearer.
template <class Half>
void expect_rounding(Half (*narrow)(float), std::uint16_t largest) {
  for (std::uint16_t bits = 0; bits < largest; ++bits) {
    const float low = widen(Half{bits});
    const float high = widen(Half{static_cast<std::uint16_t>(bits + 1)});
    const float tie = low + (high - low) / 2;
    ASSERT_EQ(narrow(-low).bits, bits | 0x8000);
    ASSERT_EQ(narrow(std::nextafter(tie, low)).bits, bits);
    ASSERT_EQ(narrow(tie).bits, bits + bits % 2);
    ASSERT_EQ(narrow(std::nextafter(tie, high)).bits, bits + 1);
  }
  EXPECT_TRUE(std::isnan(widen(narrow(NAN))));
}

TEST(Packing, RoundsToNearestEven) {
  expect_rounding(base::to_f16, 0x7BFF);
  expect_rounding(base::to_bf16, 0x7F7F);
}

TEST(Packing, RotatesByTheHadamardMatrix) {
  for (const Kernels& kernels : supported_kernels()) {
    for (const auto& [size, block] : {std::pair{96U, 32U}, {192U, 64U}, {512U, 512U}}) {
      for (std::size_t channel = 0; channel < size; ++channel) {
        std::vector<float> unit(size);
        unit[channel] = std::sqrt(static_cast<float>(block));
        kernels.rotate(unit.data(), size, unit.data());
        for (std::size_t i = 0; i < size; ++i) {
          const float sign = std::popcount(i & channel & (block - 1)) % 2 == 0 ? 1 : -1;
          ASSERT_FLOAT_EQ(unit[i], i / block == channel / block ? sign : 0) << kernels.name;
        }
      }
    }
  }
}

TEST(Packing, GivesTheSameBytesOnEveryTarget) {
  test::Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::size_t head_size = random.one_of({32U, 64U, 96U, 128U, 512U});
    const Type type = random.one_of({Type::f16, Type::affine8, Type::affine4, Type::affine4});
    const Layout layout({1, head_size, type, {}, head_size % 64 == 0 ? 64U : 32U});
    const float size = random.one_of({0.0F, 1e-9F, 1e-5F, 1.0F, 5000.0F});
    const float centre = random.one_of({-0.0F, 100.0F});
    Channels given;
    std::ranges::generate(given, [&] { return centre + size * random.bell(); });
    const auto pack = [&](const Kernels& kernels) {
      Channels channels = given;
      const bool rotated = trial % 2 == 0;
      if (rotated) {
        kernels.rotate(given.data(), head_size, channels.data());
      }
      Record record = {};
      encode(kernels, layout, 1, channels.data(), rotated ? given.data() : nullptr, record);
      return record;
    };
    const Record wanted = pack(supported_kernels().back());
    for (const Kernels& kernels : supported_kernels()) {
      ASSERT_TRUE(pack(kernels) == wanted) << kernels.name << ", trial " << trial;
    }
  }
}

// Stored bytes decide logits, and so the text of a seed: no release may change them.
TEST(Packing, GivesTheBytesOfTheFirstRelease) {
  for (const auto& [format, checksum] :
       {std::pair<Format, std::uint64_t>{{3, 64, Type::affine4, {}, 64, true}, 0x7425CB2E302C7877},
        {{7, 96, Type::affine4, {}, 32, true}, 0xEE0601C96E7D212A},
        {{5, 128, Type::affine4, {}, 32, true}, 0x6AB6AF6A31AE260B},
        {{2, 512, Type::affine4, {}, 64, true}, 0x0A04FAC259B03C25},
        {{3, 64, Type::affine4}, 0xB4876CA2D60EA939},
        {{3, 192, Type::affine8, {}, 64, true}, 0xAACCFF97DA197278}}) {
    Contents added(format, 100, 1);
    std::fill_n(&added.keys.numbers[added.keys.index(7, 1)], format.head_size, 0.0F);
    HostCache cache(format);
    cache.append(added.keys.view(), added.values.view());
    const std::string bytes = saved(cache);
    std::uint64_t last_word = 0;
    std::memcpy(&last_word, &bytes[bytes.size() - sizeof(last_word)], sizeof(last_word));
    EXPECT_EQ(last_word, checksum) << testing::PrintToString(format);
  }
}

float f16_at(const std::byte* bytes, std::size_t index) {
  Float16 number;
  std::memcpy(&number, bytes + 2 * index, 2);
  return widen(number);
}

// One number of a cache with head size 128 in groups of 64, by the formulas of the manual alone.
float documented(const HostCache& cache, bool key, std::size_t token, std::size_t head,
                 std::size_t channel) {
  const Type type = cache.format().type;
  const std::size_t units = type == Type::affine4 ? 64 : 128;
  const std::size_t record = type == Type::f16 ? 256 : units + 8;
  const std::byte* block = &cache.page(token / 64)[(2 * head + (key ? 0 : 1)) * 64 * record];
  const std::size_t t = token % 64;
  const std::size_t u = type == Type::affine4 ? channel / 32 * 16 + channel % 16 : channel;
  const std::size_t index = key ? u * 64 + t : t * units + u;
  if (type == Type::f16) {
    return f16_at(block, index);
  }
  int code = std::to_integer<int>(block[index]);
  if (type == Type::affine4) {
    code = channel % 32 < 16 ? code % 16 : code / 16;
  }
  const std::byte* scales = block + 64 * units;
  return static_cast<float>(code) * f16_at(scales, channel / 64 * 64 + t) +
         f16_at(scales, (2 + channel / 64) * 64 + t);
}

TEST(Packing, FollowsTheDocumentedLayout) {
  for (const Type type : {Type::f16, Type::affine8, Type::affine4}) {
    const HostCache cache = filled({2, 128, type}, 70);
    const Contents held(cache);
    for (std::size_t i = 0; i < held.keys.numbers.size(); ++i) {
      ASSERT_EQ(documented(cache, true, i / 256, i / 128 % 2, i % 128), held.keys.numbers[i]);
      ASSERT_EQ(documented(cache, false, i / 256, i / 128 % 2, i % 128), held.values.numbers[i]);
    }
  }
}

double mean_squared_error(const Format& format, const Tokens& given) {
  HostCache cache(format);
  cache.append(given.view(), given.view());
  const Contents held(cache);
  double squares = 0;
  for (std::size_t i = 0; i < given.numbers.size(); ++i) {
    squares += std::pow(held.keys.numbers[i] - given.numbers[i], 2);
  }
  return squares / static_cast<double>(given.numbers.size());
}

// The error of a grid that runs from each token's lowest number to its highest.
double plain_error(const Tokens& given, float top) {
  double squares = 0;
  for (std::size_t token = 0; token < given.shape.tokens; ++token) {
    const std::span group(&given.numbers[given.index(token)], 64);
    const auto [low, high] = std::ranges::minmax(group);
    for (const float number : group) {
      squares += std::pow(std::remainder(number - low, (high - low) / top), 2);
    }
  }
  return squares / static_cast<double>(given.numbers.size());
}

TEST(Packing, BeatsAGridFromLowestToHighestAt4BitsAndMatchesItAt8) {
  const Tokens given({500, 1, 64}, 1);
  EXPECT_LT(mean_squared_error({1, 64, Type::affine4}, given), 0.85 * plain_error(given, 15));
  EXPECT_LT(mean_squared_error({1, 64, Type::affine8}, given), 1.01 * plain_error(given, 255));
}

TEST(Packing, RotationTamesOutlierChannels) {
  Tokens given({200, 1, 128}, 1);
  for (std::size_t token = 0; token < 200; ++token) {
    for (const std::size_t channel : {5U, 100U}) {
      given.numbers[given.index(token) + channel] += 20;
      given.numbers[given.index(token) + channel + 9] -= 20;
    }
  }
  EXPECT_LT(mean_squared_error({1, 128, Type::affine4, {}, 64, true}, given),
            0.25 * mean_squared_error({1, 128, Type::affine4}, given));
}

// Values are not steered, so the same numbers as values show what steering changes.
TEST(Packing, SteersAKeysErrorAwayFromThePartnerOfALargeChannel) {
  for (const std::size_t size : {64U, 96U, 128U, 256U}) {
    constexpr std::size_t kLarge = 21;
    Tokens given({300, 1, size}, 1);
    for (std::size_t token = 0; token < 300; ++token) {
      given.numbers[given.index(token) + kLarge] += 12;
    }
    HostCache cache({1, size, Type::affine4, {}, size == 96 ? 32U : 64U, true});
    cache.append(given.view(), given.view());
    const Contents held(cache);
    const auto keys_over_values = [&](std::size_t first, std::size_t stride) {
      double keys = 0;
      double values = 0;
      for (std::size_t i = first; i < given.numbers.size(); i += stride) {
        keys += std::pow(held.keys.numbers[i] - given.numbers[i], 2);
        values += std::pow(held.values.numbers[i] - given.numbers[i], 2);
      }
      return keys / values;
    };
    EXPECT_LT(keys_over_values(kLarge - 1, size), 0.4) << size;
    EXPECT_LT(keys_over_values(kLarge + size / 2, size), 0.4) << size;
    EXPECT_LT(keys_over_values(0, 1), 1.2) << size;
  }
}

TEST(Packing, KeepsFlatTinyAndHugeGroups) {
  Tokens given({1, 1, 64});
  for (const Type type : {Type::affine8, Type::affine4}) {
    for (const auto& [low, high] : {std::pair{0.0F, 0.0F},
                                    {-3.5F, -3.5F},
                                    {0.0F, 1e-30F},
                                    {-1e-6F, 1e-6F},
                                    {1000.0F, 1000.25F},
                                    {-65504.0F, 65504.0F}}) {
      std::ranges::fill(given.numbers, low);
      given.numbers[7] = high;
      EXPECT_LE(std::sqrt(mean_squared_error({1, 64, type}, given)), 1e-3 * std::abs(high) + 1e-7)
          << name(type) << " from " << low << " to " << high;
    }
  }
}

}  // namespace
}  // namespace nextok::kv
