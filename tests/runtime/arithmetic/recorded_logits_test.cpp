// No processor, compiler or C library may give other logits than those on record. A change to the
// record changes users' texts: docs/internals/development.md says what must go with it.

#include <gtest/gtest.h>

#include <deque>
#include <fstream>
#include <sstream>
#include <string>

#include "base/hash.h"
#include "runtime/arithmetic/random_matrix.h"
#include "runtime/native/transformer.h"

namespace nextok::runtime::native::recorded_logits_test {
namespace {

class RandomModel {
 public:
  RandomModel(const Format& format, const Architecture& shape) : format_(format), shape_(shape) {
    const bool has_head_norms = shape.family == Family::qwen3;
    weights_.embedding = weights_.output.matrix = projection(shape.vocabulary, shape.width).matrix;
    weights_.output_norm = numbers(shape.width, 1);
    while (weights_.layers.size() < shape.layers) {
      weights_.layers.push_back({.attention_norm = numbers(shape.width, 1),
                                 .query = projection(shape.query_width(), shape.width),
                                 .key = projection(shape.kv_width(), shape.width),
                                 .value = projection(shape.kv_width(), shape.width),
                                 .query_norm = numbers(has_head_norms ? shape.head_size : 0, 1),
                                 .key_norm = numbers(has_head_norms ? shape.head_size : 0, 1),
                                 .attention_output = projection(shape.width, shape.query_width()),
                                 .feed_forward_norm = numbers(shape.width, 1),
                                 .gate = projection(shape.feed_forward, shape.width),
                                 .up = projection(shape.feed_forward, shape.width),
                                 .down = projection(shape.width, shape.feed_forward)});
    }
  }

  // The hash of the logits of every token, which arrive in steps of these sizes.
  [[nodiscard]] std::uint64_t hash_logits(const Kernels& kernels, kv::Type cache_type,
                                          std::span<const std::size_t> steps) const {
    const kv::Format format = {.heads = shape_.kv_heads,
                               .head_size = shape_.head_size,
                               .type = cache_type,
                               .rotate = kv::is_affine(cache_type)};
    std::vector<kv::HostCache> caches(shape_.layers, kv::HostCache(format));
    constexpr std::size_t kThreads = 2;  // Any number gives these logits. TSan needs more than one.
    Transformer transformer(shape_, weights_, kThreads, nullptr, kernels);
    test::Random random(2);
    std::vector<float> all;
    for (const std::size_t count : steps) {
      std::vector<Token> tokens(count);
      std::ranges::generate(tokens,
                            [&] { return static_cast<Token>(random.below(shape_.vocabulary)); });
      const Segment segment = {caches, tokens, count};
      all.resize(all.size() + count * shape_.vocabulary);
      transformer.run({&segment, 1}, std::span(all).last(count * shape_.vocabulary));
    }
    EXPECT_TRUE(std::ranges::all_of(all, [](float logit) { return std::isfinite(logit); }));
    return base::hash(std::as_bytes(std::span(all)));
  }

 private:
  std::vector<float> numbers(std::size_t count, float mean) {
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return mean + 0.1F * random_.bell(); });
    return values;
  }

  Projection projection(std::size_t rows, std::size_t columns) {
    return {matrices_.emplace_back(format_, rows, columns, random_).matrix(),
            numbers(shape_.family == Family::qwen3 ? 0 : rows, 0)};
  }

  const Format& format_;
  Architecture shape_;
  test::Random random_{1};
  std::deque<test::RandomMatrix> matrices_;
  Weights weights_;
};

// Attention runs on the target that NEXTOK_SIMD names, so each target needs a process of its own.
void expect_record(const std::string& model_name, const RandomModel& model,
                   std::span<const std::size_t> steps) {
  std::ostringstream record;
  record << std::ifstream(NEXTOK_TEST_FOLDER "/recorded_logits.txt").rdbuf();
  for (const Kernels& kernels : supported_kernels()) {
    if (kernels.name != active_kernels().name) {
      continue;
    }
    for (const kv::Type type :
         {kv::Type::f32, kv::Type::f16, kv::Type::bf16, kv::Type::affine8, kv::Type::affine4}) {
      std::ostringstream line;
      line << model_name << ' ' << kv::name(type) << ' ' << std::hex
           << model.hash_logits(kernels, type, steps) << '\n';
      EXPECT_TRUE(("\n" + record.str()).find("\n" + line.str()) != std::string::npos)
          << "on " << kernels.name << " " << kernels.extension << ", not on record: " << line.str();
    }
  }
}

TEST(RecordedLogits, HoldForEveryFormatAndCacheType) {
  const Architecture shape = {.vocabulary = 37,
                              .layers = 1,
                              .width = 256,
                              .feed_forward = 256,
                              .heads = 4,
                              .kv_heads = 1,
                              .head_size = 64,
                              .norm_epsilon = 1e-5F,
                              .rope_base = 1e4F};
  for (const Format& format : kFormats) {
    expect_record(std::string(format.name), RandomModel(format, shape),
                  std::array<std::size_t, 3>{7, 2, 1});
  }
}

// It goes past a span of attention, with norms on the heads and sizes that fill no vector.
TEST(RecordedLogits, HoldForALongText) {
  const Architecture shape = {.family = Family::qwen3,
                              .vocabulary = 37,
                              .layers = 2,
                              .width = 42,
                              .feed_forward = 75,
                              .heads = 2,
                              .kv_heads = 1,
                              .head_size = 64,
                              .norm_epsilon = 1e-6F,
                              .rope_base = 1e6F};
  expect_record("long", RandomModel(test::format_named("f16"), shape),
                std::array<std::size_t, 3>{250, 20, 1});
}

}  // namespace
}  // namespace nextok::runtime::native::recorded_logits_test
