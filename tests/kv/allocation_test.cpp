#include "kv/tokens.h"
#include "support/allocations.h"

namespace nextok::kv {
namespace {

template <class Work>
std::size_t allocations_of(const Work& work) {
  const std::size_t before = test::allocations();
  work();
  return test::allocations() - before;
}

class AllocationOf : public testing::TestWithParam<Format> {};

TEST_P(AllocationOf, NoneToRunAPlanOrToMakeOneThatFitsTheLast) {
  const HostCache cache = filled(GetParam(), 600);
  Tokens queries({40, 6, 64}, 1);
  const std::array<Queries, 2> work = {{{&cache, queries.view(0, 1), queries.target(0, 1)},
                                        {&cache, queries.view(1, 39), queries.target(1, 39)}}};
  Attention attention;
  const auto run = [&] {
    for (std::size_t item = 0; item < attention.items(); ++item) {
      attention.run(item);
    }
  };
  EXPECT_GT(allocations_of([&] { attention.plan(work); }), 0U);
  EXPECT_EQ(allocations_of(run), 0U);
  for (const std::size_t count : {1U, 2U}) {
    EXPECT_EQ(allocations_of([&] { attention.plan(std::span(work).first(count)); }), 0U);
    EXPECT_EQ(allocations_of(run), 0U);
  }
}

TEST_P(AllocationOf, AppendsTakeOnlyPagesAndTheirList) {
  HostCache cache = filled(GetParam(), 1);
  const Tokens token({1, 2, 64}, 1);
  const auto fill_to = [&](std::size_t length) {
    return allocations_of([&] {
      while (cache.offset() < length) {
        cache.append(token.view(), token.view());
      }
    });
  };
  EXPECT_EQ(fill_to(kPageTokens), 0U);
  const std::size_t count = fill_to(64 * kPageTokens);
  EXPECT_GE(count, 63U);
  EXPECT_LE(count, 63U + 12U);
}

TEST_P(AllocationOf, AForkAndAnAppendOnEachSideTakeFew) {
  for (const std::size_t length : {8190U, 8192U}) {
    HostCache cache = filled(GetParam(), length);
    const Tokens token({1, 2, 64}, 1);
    EXPECT_LE(allocations_of([&] {
                HostCache(cache).append(token.view(), token.view());
                cache.append(token.view(), token.view());
              }),
              7U);
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, AllocationOf,
                         testing::Values(Format{2, 64, Type::f32}, Format{2, 64, Type::f16},
                                         Format{2, 64, Type::bf16}, Format{2, 64, Type::affine8},
                                         Format{2, 64, Type::affine4, Scalar::f32, 64, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace nextok::kv
