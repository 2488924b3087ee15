#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/narrow.h"
#include "runtime/native/matrix.h"
#include "support/random.h"

namespace nextok::test {

inline const runtime::native::Format& format_named(std::string_view name) {
  return *std::ranges::find(runtime::native::kFormats, name, &runtime::native::Format::name);
}

// Weights of a size near 0.1, the same on every platform. In a quantised format, every code, scale
// and min is random, which covers more than a quantiser's output does.
class RandomMatrix {
 public:
  RandomMatrix(const runtime::native::Format& format, std::size_t rows, std::size_t columns,
               Random& random)
      : bytes_(rows * columns / format.columns * format.bytes),
        matrix_{bytes_.data(), &format, rows, columns} {
    for (std::size_t block = 0; block < bytes_.size(); block += format.bytes) {
      if (format.is_quantized()) {
        fill_block(block, random);
      } else {
        fill_number(block, 0.1F * random.bell());
      }
    }
  }
  RandomMatrix(const RandomMatrix&) = delete;
  RandomMatrix& operator=(const RandomMatrix&) = delete;
  ~RandomMatrix() = default;

  [[nodiscard]] const runtime::native::Matrix& matrix() const { return matrix_; }
  [[nodiscard]] std::vector<std::byte>& bytes() { return bytes_; }

  template <class Number>
  void put(std::size_t at, Number number) {
    std::memcpy(&bytes_[at], &number, sizeof number);
  }

 private:
  void fill_number(std::size_t at, float value) {
    using runtime::native::Encoding;
    if (matrix_.format->encoding == Encoding::f32) {
      put(at, value);
    } else if (matrix_.format->encoding == Encoding::f16) {
      put(at, base::to_f16(value));
    } else {
      put(at, base::to_bf16(value));
    }
  }

  void fill_block(std::size_t at, Random& random) {
    const runtime::native::Format& format = *matrix_.format;
    std::generate_n(&bytes_[at], format.bytes,
                    [&] { return static_cast<std::byte>(random.bits()); });
    const auto step_for = [&](std::size_t bits) {
      return base::to_f16(0.3F * random.bell() / static_cast<float>(1U << bits));
    };
    const std::size_t code_bits = format.code_values ? 8 : format.code(0).bits();
    put(at + format.d_at, step_for(code_bits + format.scale(0).bits()));
    if (format.dmin_at) {
      put(at + *format.dmin_at, step_for(1 + format.min(0).bits()));
    }
  }

  std::vector<std::byte> bytes_;
  runtime::native::Matrix matrix_;
};

}  // namespace nextok::test
