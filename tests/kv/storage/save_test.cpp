#include "kv/tokens.h"
#include "support/expect_error.h"

namespace nextok::kv {
namespace {

using test::throws;

constexpr Format kPacked = {1, 32, Type::affine4, Scalar::f32, 32, true};

TEST(Save, KeepsPackedBytesOffsetsAndHeadroom) {
  const HostCache first = filled(kPacked, 70);
  const HostCache empty(kPacked);
  HostCache loaded = filled(kPacked, 3, 2);
  load(loaded, saved(*Cache::batch(std::array<const Cache*, 2>{&empty, &first})));
  ASSERT_EQ(loaded.rows(), 2U);
  EXPECT_EQ(loaded.offset(0), 0U);
  EXPECT_EQ(loaded.offset(1), 70U);
  EXPECT_EQ(loaded.capacity(1), first.capacity());
  EXPECT_TRUE(std::ranges::equal(loaded.page(0, 1), first.page(0)));
  EXPECT_TRUE(std::ranges::equal(loaded.page(1, 1), first.page(1)));
}

TEST(Save, HoldsNothingOfTrimmedTokens) {
  HostCache trimmed = filled(kPacked, 5);
  append_random(trimmed, 100, 2);
  trimmed.trim(5);
  EXPECT_EQ(saved(trimmed), saved(filled(kPacked, 5)));
}

TEST(Save, FollowsTheDocumentedFormat) {
  HostCache cache({1, 1, Type::f16});
  const std::array<float, 2> numbers = {1, -2};
  cache.append({numbers.data(), {1, 1, 1}}, {&numbers[1], {1, 1, 1}});

  std::string wanted;
  std::uint64_t sum = 0;
  const auto put = [&](std::initializer_list<std::uint64_t> words) {
    for (const std::uint64_t word : words) {
      wanted.append(reinterpret_cast<const char*>(&word), 8);
      sum = std::rotl((sum ^ word) * 0x9E3779B97F4A7C15U, 29) + 1;
    }
  };
  put({0x564B4B4F5458454E, 1, 1, 1, 1, 0, 64, 0, 1});
  put({sum, 1});
  put({sum, 0xC000'3C00});
  put({sum});
  EXPECT_TRUE(wanted.starts_with("NEXTOKKV"));
  EXPECT_EQ(saved(cache), wanted);
}

TEST(Save, RefusesEveryCutAndEveryChangedByte) {
  const std::string whole = saved(filled(kPacked, 3));
  HostCache cache = filled(kPacked, 2, 2);
  const std::string before = saved(cache);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 0x40;
    const char* cause = i < 16 ? "saved" : "checksum";
    ASSERT_TRUE(throws<InputError>([&] { load(cache, changed); }, {cause})) << i;
    ASSERT_TRUE(throws<InputError>([&] { load(cache, whole.substr(0, i)); }, {"cut short"})) << i;
  }
  const std::string blank_rows = whole.substr(0, 80) + std::string(200, '\0');
  EXPECT_TRUE(throws<InputError>([&] { load(cache, blank_rows); }, {"checksum"}));
  EXPECT_EQ(saved(cache), before);
}

TEST(Save, NamesWhatDoesNotMatch) {
  std::string bytes = saved(filled(kPacked, 3));
  const auto into = [&](Format format) {
    return [&bytes, format] {
      HostCache cache(format);
      load(cache, bytes);
    };
  };
  Format small = kPacked;
  small.context = 3;
  into(small)();
  small.context = 2;
  EXPECT_TRUE(throws<ContextFull>(into(small), {"3 tokens", "context is 2"}));
  EXPECT_TRUE(throws<InputError>(into({1, 32, Type::f16}), {"affine4", "rotated", "as f16"}));
  bytes[8] = 3;
  EXPECT_TRUE(throws<InputError>(into(kPacked), {"version 3"}));
  bytes[0] = 'G';
  EXPECT_TRUE(throws<InputError>(into(kPacked), {"not a saved"}));
}

TEST(Save, ReportsAStreamThatFails) {
  std::ostream nowhere(nullptr);
  EXPECT_TRUE(throws<Error>([&] { filled(kPacked, 1).save(nowhere); }, {"cannot write"}));
}

}  // namespace
}  // namespace nextok::kv
