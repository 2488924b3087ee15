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

struct Sizes {
  std::size_t width = 0;
  std::size_t inner = 0;
  std::size_t heads = 0;
  float norm_epsilon = 0;
  bool has_biases = false;
};

// Makes layers with random weights, in the order in which they are asked for.
class RandomModel {
 public:
  static constexpr std::size_t kVocabulary = 37;
  static constexpr std::size_t kHeadSize = 64;

  RandomModel(const Format& format, const Sizes& sizes)
      : model{.vocabulary = kVocabulary, .width = sizes.width, .norm_epsilon = sizes.norm_epsilon},
        format_(format),
        sizes_(sizes) {
    model.stack.embedding = model.stack.output = projection(kVocabulary, sizes.width).matrix;
    model.stack.final.input_norm = norm();
  }

  std::vector<float> numbers(std::size_t count, float mean) {
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return mean + 0.1F * random_.bell(); });
    return values;
  }

  std::vector<float> norm() { return numbers(sizes_.width, 1); }

  Projection projection(std::size_t rows, std::size_t columns) {
    return {matrices_.emplace_back(format_, rows, columns, random_).matrix(),
            numbers(sizes_.has_biases ? rows : 0, 0)};
  }
  Projection from_stream(std::size_t rows) { return projection(rows, sizes_.width); }
  Projection to_stream(std::size_t columns) { return projection(sizes_.width, columns); }

  Attention attention(RopeRule rope, Attention layer = {}) {
    const std::size_t outputs = sizes_.heads * kHeadSize;
    layer.heads = sizes_.heads;
    layer.kv_heads = 1;
    layer.head_size = kHeadSize;
    layer.query = from_stream(layer.is_gated ? 2 * outputs : outputs);
    layer.key = from_stream(kHeadSize);
    layer.value = from_stream(kHeadSize);
    layer.query_norm = numbers(sizes_.has_biases ? 0 : kHeadSize, 1);
    layer.key_norm = numbers(sizes_.has_biases ? 0 : kHeadSize, 1);
    layer.output = to_stream(outputs);
    rope.rotated = rope.rotated != 0 ? rope.rotated : kHeadSize;
    layer.rope = std::make_shared<const Rope>(rope);
    return layer;
  }

  FeedForward feed_forward(Activation activation = Activation::silu) {
    return {activation, from_stream(sizes_.inner), from_stream(sizes_.inner),
            to_stream(sizes_.inner)};
  }

  void add(Block block) { model.stack.blocks.push_back(std::move(block)); }

  void add_plain_layer(const RopeRule& rope) {
    add({{norm()}, attention(rope)});
    add({{norm()}, feed_forward()});
  }

  // The hash of the logits of every token, which arrive in steps of these sizes, and of any drafts.
  [[nodiscard]] std::uint64_t hash_logits(const Kernels& kernels, kv::Type cache_type,
                                          std::span<const std::size_t> steps) const {
    SequenceState sequence(model, {.cache_type = cache_type});
    constexpr std::size_t kThreads = 2;  // Any number gives these logits. TSan needs more than one.
    Transformer transformer(model, kThreads, nullptr, kernels);
    test::Random random(2);
    std::vector<float> all;
    for (const std::size_t count : steps) {
      std::vector<Token> tokens(count);
      std::ranges::generate(tokens, [&] { return static_cast<Token>(random.below(kVocabulary)); });
      const Chunk chunk = {&sequence, tokens, count};
      all.resize(all.size() + count * kVocabulary);
      transformer.run({&chunk, 1}, std::span(all).last(count * kVocabulary));
    }
    if (model.draft_head) {
      Transformer::Drafts drafts = Transformer::begin_drafts(sequence);
      for (const Token token : {3, 5}) {
        all.resize(all.size() + kVocabulary);
        transformer.draft(drafts, token, std::span(all).last(kVocabulary));
      }
    }
    EXPECT_TRUE(std::ranges::all_of(all, [](float logit) { return std::isfinite(logit); }));
    return base::hash(std::as_bytes(std::span(all)));
  }

  Model model;

 private:
  const Format& format_;
  Sizes sizes_;
  test::Random random_{1};
  std::deque<test::RandomMatrix> matrices_;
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
  for (const Format& format : kFormats) {
    RandomModel made(
        format,
        {.width = 256, .inner = 256, .heads = 4, .norm_epsilon = 1e-5F, .has_biases = true});
    made.add_plain_layer({.pairing = Pairing::neighbours});
    expect_record(std::string(format.name), made, std::array<std::size_t, 3>{7, 2, 1});
  }
}

// These go past a span of attention, with norms on the heads and sizes that fill no vector.
constexpr Sizes kRagged = {.width = 42, .inner = 75, .heads = 2, .norm_epsilon = 1e-6F};
constexpr std::array<std::size_t, 3> kLongSteps = {250, 20, 1};

TEST(RecordedLogits, HoldForALongText) {
  RandomModel made(test::format_named("f16"), kRagged);
  made.add_plain_layer({.base = 1e6F});
  made.add_plain_layer({.base = 1e6F});
  expect_record("long", made, kLongSteps);
}

TEST(RecordedLogits, HoldForWindowsAndGemmasLayers) {
  RandomModel made(test::format_named("f16"), kRagged);
  const RopeRule yarn = {.yarn = Yarn{.factor = 4, .original_context = 64}, .amplitude = 1.1F};
  made.add(
      {{made.norm(), made.norm()}, made.attention({}, {.window = 12, .normalises_values = true})});
  made.add({{made.norm(), made.norm(), 0.5F, 0.9F}, made.feed_forward(Activation::gelu)});
  made.add(
      {{},
       PerLayerInput{made.projection(RandomModel::kVocabulary, 20).matrix, 10, made.from_stream(10),
                     made.numbers(10, 1), made.from_stream(10), made.to_stream(10)}});
  made.add(
      {{made.norm()},
       made.attention(
           yarn,
           {.window = 12, .cache_block = 0, .query_growth = 0.1F, .query_growth_period = 64})});
  made.model.embedding_scale = 3;
  made.model.logit_scale = 0.7F;
  made.model.logit_cap = 2;
  expect_record("windowed", made, kLongSteps);
}

TEST(RecordedLogits, HoldForRecurrentLayersExpertsAndADraftHead) {
  constexpr std::size_t kChannels = 2 * 12 + 2 * 40;
  RandomModel made(test::format_named("f16"), kRagged);
  const std::size_t width = kRagged.width;
  made.add({{made.norm()},
            DeltaNet{1,
                     2,
                     12,
                     40,
                     made.from_stream(kChannels),
                     {4, kChannels, made.numbers(4 * kChannels, 0.3F)},
                     made.from_stream(2),
                     made.from_stream(2),
                     made.numbers(2, -1),
                     made.numbers(2, -0.5F),
                     made.numbers(40, 1),
                     made.from_stream(80),
                     made.to_stream(80)}});
  made.add({{made.norm()},
            ShortConv{made.from_stream(width),
                      made.from_stream(width),
                      made.from_stream(width),
                      {3, width, made.numbers(3 * width, 0.3F)},
                      made.to_stream(width)}});
  Experts experts = {.router = made.from_stream(4),
                     .chosen = 2,
                     .shared = made.feed_forward(),
                     .shared_gate = made.from_stream(1)};
  while (experts.experts.size() < 4) {
    const FeedForward expert = made.feed_forward();
    experts.experts.push_back({expert.gate.matrix, expert.up.matrix, expert.down.matrix});
  }
  made.add({{made.norm()}, experts});
  Stack head = {.embedding = made.model.stack.embedding,
                .final = {made.norm()},
                .output = made.model.stack.output};
  head.blocks.push_back({{made.norm()}, made.attention({.rotated = 16}, {.is_gated = true})});
  made.model.draft_head = {made.norm(), made.norm(), made.to_stream(2 * width), head};
  expect_record("recurrent", made, kLongSteps);
}

}  // namespace
}  // namespace nextok::runtime::native::recorded_logits_test
