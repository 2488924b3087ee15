#include "kv/conformance/token_pool.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "kv/storage/codec.h"

namespace nextok::kv {
namespace {

// Keys or values of the source type, in one of four memory layouts.
class Array {
 public:
  Array(const Format& format, std::size_t tokens, std::uint64_t arrangement) {
    const Shape shape = {tokens, format.heads, format.head_size};
    const auto length = static_cast<std::ptrdiff_t>(tokens);
    const auto heads = static_cast<std::ptrdiff_t>(format.heads);
    const auto size = static_cast<std::ptrdiff_t>(format.head_size);
    const std::array<Strides, 4> choices = {{{heads * size, size, 1},
                                             {heads * (size + 1), size + 1, 1},
                                             {size, length * size, 1},
                                             {1, length * size, length}}};
    const Strides strides = choices[arrangement % choices.size()];
    const std::size_t count = tokens * format.heads * (format.head_size + 1);
    const auto point_at = [&](auto& numbers) {
      numbers.resize(count);
      mutable_view_ = MutableView(numbers.data(), shape, strides);
    };
    if (format.source == Scalar::f32) {
      point_at(f32_);
    } else if (format.source == Scalar::f16) {
      point_at(f16_);
    } else {
      point_at(bf16_);
    }
    // Assigned field by field, since g++ 12 for Arm miscompiles the View constructor here: it reads
    // the new view before storing it.
    view_.data = mutable_view_.data;
    view_.type = format.source;
    view_.shape = shape;
    view_.strides = strides;
  }

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] const MutableView& mutable_view() const { return mutable_view_; }

  void set(std::size_t token, const float* heads) {
    for (std::size_t head = 0; head < view_.shape.heads; ++head) {
      scatter(heads + head * view_.shape.head_size, mutable_view_, token, head);
    }
  }

  void get(std::size_t token, float* heads) const {
    for (std::size_t head = 0; head < view_.shape.heads; ++head) {
      gather(view_, token, head, heads + head * view_.shape.head_size);
    }
  }

 private:
  std::vector<float> f32_;
  std::vector<Float16> f16_;
  std::vector<BFloat16> bf16_;
  View view_;
  MutableView mutable_view_;
};

// The root-mean-square error allowed on numbers from -4 to 4. For codes it is half a step of a grid
// over twice that range, since a rotation can widen it.
double tolerance(Type type) {
  if (!is_affine(type)) {
    return 0;
  }
  return type == Type::affine4 ? 8.0 / 15 : 8.0 / 255;
}

}  // namespace

TokenPool::TokenPool(const std::function<std::unique_ptr<Cache>()>& make, std::mt19937_64& random)
    : format_(make()->format()),
      token_floats_(2 * format_.heads * format_.head_size),
      given_(kSize * token_floats_) {
  // Multiples of 1/32 below 4 are exact in every full-precision type.
  std::ranges::generate(given_, [&] { return (static_cast<float>(random() % 255) - 127) / 32; });
  for (std::size_t id = 0; id < kSize; ++id) {
    const std::unique_ptr<Cache> cache = make();
    if (cache->rows() != 1 || cache->offset() != 0) {
      throw Error("a new cache must have one empty row");
    }
    append(*cache, 0, {&id, 1}, 0);
    double squares = 0;
    for (const float number : read(*cache, 0, 0, 1, 0)) {
      squares += std::pow(number - given_[stored_.size()], 2);
      stored_.push_back(number);
    }
    const double error = std::sqrt(squares / static_cast<double>(token_floats_));
    if (std::isnan(error) || error > tolerance(format_.type)) {
      throw Error("a token reads back with an error of " + std::to_string(error) +
                  ", too much for " + std::string(name(format_.type)));
    }
  }
}

void TokenPool::append(Cache& cache, std::size_t row, std::span<const std::size_t> ids,
                       std::uint64_t arrangement) const {
  Array keys(format_, ids.size(), arrangement);
  Array values(format_, ids.size(), arrangement >> 2U);
  for (std::size_t token = 0; token < ids.size(); ++token) {
    keys.set(token, &given_[ids[token] * token_floats_]);
    values.set(token, &given_[ids[token] * token_floats_ + token_floats_ / 2]);
  }
  cache.append(keys.view(), values.view(), row);
}

std::vector<float> TokenPool::read(const Cache& cache, std::size_t row, std::size_t first,
                                   std::size_t tokens, std::uint64_t arrangement) const {
  const Array keys(format_, tokens, arrangement);
  const Array values(format_, tokens, arrangement >> 2U);
  cache.read(first, keys.mutable_view(), values.mutable_view(), row);
  std::vector<float> numbers(tokens * token_floats_);
  for (std::size_t token = 0; token < tokens; ++token) {
    keys.get(token, &numbers[token * token_floats_]);
    values.get(token, &numbers[token * token_floats_ + token_floats_ / 2]);
  }
  return numbers;
}

void TokenPool::expect(const Cache& cache, std::size_t row, std::size_t first,
                       std::span<const std::size_t> ids, std::uint64_t arrangement) const {
  const std::vector<float> numbers = read(cache, row, first, ids.size(), arrangement);
  for (std::size_t token = 0; token < ids.size(); ++token) {
    if (!std::ranges::equal(
            std::span(numbers).subspan(token * token_floats_, token_floats_),
            std::span(stored_).subspan(ids[token] * token_floats_, token_floats_))) {
      throw Error("position " + std::to_string(first + token) + " of row " + std::to_string(row) +
                  " does not read back as the token that was put there");
    }
  }
}

}  // namespace nextok::kv
