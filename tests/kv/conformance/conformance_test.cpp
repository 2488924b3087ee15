#include <istream>

#include "kv/tokens.h"
#include "support/expect_error.h"

namespace nextok::kv {
namespace {

class HostCacheOf : public testing::TestWithParam<Format> {};

TEST_P(HostCacheOf, AgreesWithTheNaiveModel) {
  const Format format = GetParam();
  const std::uint64_t seed = format.head_size + static_cast<std::uint64_t>(format.type);
  EXPECT_EQ(check_conformance([&] { return std::make_unique<HostCache>(format); }, {seed, 100}),
            std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(
    Formats, HostCacheOf,
    testing::Values(Format{2, 64, Type::f32},
                    Format{.heads = 1, .head_size = 8, .window = 20, .rollback = 3},
                    Format{.heads = 1, .head_size = 8, .window = 1, .rollback = 0},
                    Format{3, 5, Type::f16, Scalar::f32, 64, false, 130},
                    Format{1, 128, Type::f16, Scalar::f16},
                    Format{1, 256, Type::bf16, Scalar::bf16}, Format{1, 80, Type::bf16},
                    Format{1, 64, Type::affine8, Scalar::bf16, 32},
                    Format{1, 128, Type::affine8, Scalar::f32, 64, true},
                    Format{2, 64, Type::affine4, Scalar::f16, 64, true},
                    Format{1, 96, Type::affine4, Scalar::f32, 32, true},
                    Format{1, 256, Type::affine4, Scalar::bf16}),
    testing::PrintToStringParamName());

TEST(HostCache, AgreesWithTheNaiveModelOverManySteps) {
  EXPECT_EQ(check_conformance([] { return std::make_unique<HostCache>(Format{1, 2}); }, {7, 2000}),
            std::nullopt);
}

enum class Flaw {
  none,
  cannot_trim,  // Allowed.
  ignores_strides,
  swaps_keys_and_values,
  forks_share_writes,
  batches_the_first_row,
  trims_whole_pages,
  trusts_saved_data,
  forgets_before_loading,
};

// What another runtime might write: f32 in a vector for each row, here with one flaw.
class VectorCache final : public Cache {
 public:
  explicit VectorCache(Flaw flaw) : Cache({1, kSize}), flaw_(flaw) {}

  [[nodiscard]] std::size_t rows() const override { return rows_.size(); }
  [[nodiscard]] bool can_trim() const override { return flaw_ != Flaw::cannot_trim; }

  void save(std::ostream& out) const override {
    std::vector<float> all;
    for (const auto& row : rows_) {
      all.push_back(static_cast<float>(row->size()));
      all.insert(all.end(), row->begin(), row->end());
    }
    std::string bytes(reinterpret_cast<const char*>(all.data()), all.size() * sizeof(float));
    bytes.resize(kSavedBytes, '\xFF');  // NaNs mark the end.
    out << bytes << bytes;
  }

  void load(std::istream& in) override {
    if (flaw_ == Flaw::forgets_before_loading) {
      rows_[0]->clear();
    }
    std::vector<float> all(2 * kSavedBytes / sizeof(float));
    auto* bytes = reinterpret_cast<char*>(all.data());
    const bool whole = in.read(bytes, 2 * kSavedBytes).good();
    if (!whole || !std::equal(bytes, bytes + kSavedBytes, bytes + kSavedBytes)) {
      if (flaw_ == Flaw::trusts_saved_data) {
        return;
      }
      throw InputError("damaged");
    }
    rows_.clear();
    for (const float* at = all.data(); *at >= 0; at += 1 + rows_.back()->size()) {
      rows_.push_back(std::make_shared<Numbers>(at + 1, at + 1 + static_cast<std::size_t>(*at)));
    }
  }

 private:
  using Numbers = std::vector<float>;
  static constexpr std::size_t kSize = 2;
  static constexpr std::size_t kSavedBytes = 20'000;

  template <class AnyView>
  [[nodiscard]] std::ptrdiff_t place(const AnyView& view, std::size_t token, std::size_t i) const {
    const Strides strides = flaw_ == Flaw::ignores_strides ? Strides{kSize, 0, 1} : view.strides;
    return static_cast<std::ptrdiff_t>(token) * strides.token +
           static_cast<std::ptrdiff_t>(i) * strides.channel;
  }

  [[nodiscard]] std::size_t row_offset(std::size_t row) const override {
    return rows_[row]->size() / (2 * kSize);
  }

  void append_row(std::size_t row, const View& keys, const View& values) override {
    for (std::size_t n = 0; n < keys.shape.tokens * kSize; ++n) {
      for (const View& view : {keys, values}) {
        rows_[row]->push_back(
            static_cast<const float*>(view.data)[place(view, n / kSize, n % kSize)]);
      }
    }
    if (flaw_ == Flaw::swaps_keys_and_values) {
      std::swap(rows_[row]->at(0), rows_[row]->at(1));
    }
  }

  void read_row(std::size_t row, std::size_t first, const MutableView& keys,
                const MutableView& values) const override {
    const float* from = &rows_[row]->at(first * 2 * kSize);
    for (std::size_t n = 0; n < keys.shape.tokens * kSize; ++n) {
      static_cast<float*>(keys.data)[place(keys, n / kSize, n % kSize)] = from[2 * n];
      static_cast<float*>(values.data)[place(values, n / kSize, n % kSize)] = from[2 * n + 1];
    }
  }

  void trim_row(std::size_t row, std::size_t length) override {
    rows_[row]->resize((flaw_ == Flaw::trims_whole_pages ? length / 16 * 16 : length) * 2 * kSize);
  }

  [[nodiscard]] std::unique_ptr<Cache> fork_row(std::size_t row) const override {
    auto fork = std::make_unique<VectorCache>(flaw_);
    fork->rows_[0] =
        flaw_ == Flaw::forks_share_writes ? rows_[row] : std::make_shared<Numbers>(*rows_[row]);
    return fork;
  }

  void add_row(const Cache& from, std::size_t row) override {
    const auto& others = static_cast<const VectorCache&>(from).rows_;
    rows_.push_back(
        std::make_shared<Numbers>(*others[flaw_ == Flaw::batches_the_first_row ? 0 : row]));
  }

  Flaw flaw_;
  std::vector<std::shared_ptr<Numbers>> rows_ = {std::make_shared<Numbers>()};
};

std::string verdict(Flaw flaw) {
  return check_conformance([=] { return std::make_unique<VectorCache>(flaw); }).value_or("passes");
}

TEST(Conformance, PassesOtherSoundCaches) {
  EXPECT_EQ(verdict(Flaw::none), "passes");
  EXPECT_EQ(verdict(Flaw::cannot_trim), "passes");
}

TEST(Conformance, NamesTheFaultOfEachBrokenCache) {
  for (const auto& [flaw, words] : {std::pair{Flaw::ignores_strides, "does not read back"},
                                    {Flaw::swaps_keys_and_values, "too much for f32"},
                                    {Flaw::forks_share_writes, "has offset"},
                                    {Flaw::batches_the_first_row, "has offset"},
                                    {Flaw::trims_whole_pages, "(trim)"},
                                    {Flaw::trusts_saved_data, "was not refused"},
                                    {Flaw::forgets_before_loading, "(a call to refuse)"}}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, verdict(flaw));
  }
}

TEST(Conformance, NamesAMakerThatGivesNoCache) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "no cache",
                      check_conformance([] { return nullptr; }).value_or("passes"));
}

TEST(Cache, GuardsOtherImplementations) {
  VectorCache cache(Flaw::cannot_trim);
  append_random(cache, 3, 1);
  EXPECT_TRUE(test::throws<InputError>([&] { cache.trim(2); }, {"only to 0"}));
  const HostCache host(cache.format());
  EXPECT_TRUE(test::throws<InputError>(
      [&] { return Cache::batch(std::array<const Cache*, 2>{&host, &cache}); }, {"classes"}));
  Tokens query({1, 1, 2}, 1);
  EXPECT_TRUE(test::throws<InputError>([&] { attend({&cache, query.view(), query.target()}); },
                                       {"HostCache"}));
}

}  // namespace
}  // namespace nextok::kv
