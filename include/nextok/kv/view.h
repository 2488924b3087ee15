#pragma once

#include <cstddef>
#include <cstdint>

#include "nextok/half.h"

namespace nextok::kv {

// The type of the numbers in a caller's array.
enum class Scalar : std::uint8_t { f32, f16, bf16 };

constexpr Scalar scalar_of(const float* /*data*/) { return Scalar::f32; }
constexpr Scalar scalar_of(const Float16* /*data*/) { return Scalar::f16; }
constexpr Scalar scalar_of(const BFloat16* /*data*/) { return Scalar::bf16; }

struct Shape {
  std::size_t tokens = 0;
  std::size_t heads = 0;
  std::size_t head_size = 0;

  bool operator==(const Shape&) const = default;
};

// The distance between neighbours along each axis, in numbers.
struct Strides {
  std::ptrdiff_t token = 0;
  std::ptrdiff_t head = 0;
  std::ptrdiff_t channel = 1;
};

// A caller's array, indexed by token, head and channel. It owns nothing.
template <class Void>
struct BasicView {
  BasicView() = default;

  template <class Number>
  BasicView(Number* first, Shape extent, Strides steps)
      : data(first), type(scalar_of(first)), shape(extent), strides(steps) {}

  // A dense array: [token][head][channel].
  template <class Number>
  BasicView(Number* first, Shape extent)
      : BasicView(first, extent,
                  {static_cast<std::ptrdiff_t>(extent.heads * extent.head_size),
                   static_cast<std::ptrdiff_t>(extent.head_size), 1}) {}

  Void* data = nullptr;
  Scalar type = Scalar::f32;
  Shape shape;
  Strides strides;
};

using View = BasicView<const void>;
using MutableView = BasicView<void>;

}  // namespace nextok::kv
