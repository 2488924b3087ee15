#include "runtime/native/reference.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/exact_math.h"
#include "nextok/half.h"
#include "runtime/native/input_blocks.h"

namespace nextok::runtime::native::reference {
namespace {

template <class Number>
float read_number(const std::byte* from) {
  Number number;
  std::memcpy(&number, from, sizeof number);
  return widen(number);
}

int read_field(const std::byte* block, const Field& field) {
  const auto read_bits = [block](const Bits& bits) {
    return (std::to_integer<int>(block[bits.byte]) >> bits.shift) & ((1 << bits.count) - 1);
  };
  const int value = read_bits(field.low) | read_bits(field.high) << field.low.count;
  return field.is_signed && value >= 128 ? value - 256 : value;
}

// The block of weights that has a column. Each weight is d * scale * code + offset * min.
struct Block {
  Block(const Matrix& matrix, std::size_t row, std::size_t column)
      : format(*matrix.format),
        bytes(matrix.row(row) + column / format.columns * format.bytes),
        d(read_number<Float16>(bytes + format.d_at)),
        offset(format.dmin_at ? static_cast<float>(format.min_sign) *
                                    read_number<Float16>(bytes + *format.dmin_at)
                              : static_cast<float>(-format.code_zero) * d) {}

  [[nodiscard]] int code(std::size_t column) const {
    const int stored = read_field(bytes, format.code(column % format.columns));
    return format.code_values ? (*format.code_values)[static_cast<std::size_t>(stored)] : stored;
  }

  [[nodiscard]] int scale(std::size_t column) const {
    const Field field = format.scale(column % format.columns / format.group);
    return field.bits() == 0 ? 1 : read_field(bytes, field) - format.scale_zero;
  }

  [[nodiscard]] int min(std::size_t column) const {
    const Field field = format.min(column % format.columns / format.group);
    return field.bits() == 0 ? scale(column) : read_field(bytes, field);
  }

  const Format& format;
  const std::byte* bytes;
  float d;
  float offset;
};

template <class Number>
void widen_row(const std::byte* from, std::span<float> out) {
  for (std::size_t column = 0; column < out.size(); ++column) {
    out[column] = read_number<Number>(from + column * sizeof(Number));
  }
}

float dot_floats(const Matrix& matrix, std::size_t row, std::span<const float> input) {
  std::vector<float> weights(matrix.columns);
  dequantize(matrix, row, weights);
  std::array<float, kRowSums> sums = {};
  for (std::size_t column = 0; column < matrix.columns; ++column) {
    float& sum = sums[column % sums.size()];
    sum = base::fma(weights[column], input[column], sum);
  }
  return base::total(sums);
}

// The activations are rounded to 8 bits, in blocks as long as those of the weights.
template <std::size_t kColumns>
float dot_narrow(const Matrix& matrix, std::size_t row, std::span<const float> input) {
  float total = 0;
  for (std::size_t first = 0; first < matrix.columns; first += kColumns) {
    const Block weights(matrix, row, first);
    std::array<std::int8_t, kColumns> codes;
    const float input_scale = round_block(&input[first], codes);
    std::int32_t products = 0;
    std::int32_t mins = 0;
    for (std::size_t column = 0; column < kColumns; ++column) {
      products += weights.scale(column) * weights.code(column) * codes[column];
      mins += weights.min(column) * codes[column];
    }
    const float sum = base::fma(weights.d, static_cast<float>(products),
                                weights.offset * static_cast<float>(mins));
    total = base::fma(sum, input_scale, total);
  }
  return total;
}

// The activations are rounded to 16 bits, with one scale. Neighbouring pairs of columns go to the
// kSums partial sums in turn, and those of one block are added as integers first.
template <std::size_t kSums>
float dot_wide(const Matrix& matrix, std::size_t row, std::span<const float> input) {
  const Rounding<std::int16_t> rounding(input.data(), matrix.columns);
  std::array<float, kSums> sums = {};
  for (std::size_t first = 0; first < matrix.columns; first += kBlock) {
    const Block weights(matrix, row, first);
    std::array<std::int32_t, kSums> products = {};
    for (std::size_t column = first; column < first + kBlock; ++column) {
      products[column / 2 % kSums] += weights.code(column) * rounding.code(input[column]);
    }
    const float scale = weights.d * static_cast<float>(weights.scale(first));
    for (std::size_t index = 0; index < kSums; ++index) {
      sums[index] = base::fma(static_cast<float>(products[index]), scale, sums[index]);
    }
  }
  return base::total(sums) * rounding.scale();
}

}  // namespace

void dequantize(const Matrix& matrix, std::size_t row, std::span<float> out) {
  switch (matrix.format->encoding) {
    case Encoding::f32:
      widen_row<float>(matrix.row(row), out);
      break;
    case Encoding::f16:
      widen_row<Float16>(matrix.row(row), out);
      break;
    case Encoding::bf16:
      widen_row<BFloat16>(matrix.row(row), out);
      break;
    default:
      for (std::size_t column = 0; column < out.size();) {
        const Block block(matrix, row, column);
        // Every product here has 24 bits at most, so only the sum rounds.
        const float scale = block.d * static_cast<float>(block.scale(column));
        const float offset = block.offset * static_cast<float>(block.min(column));
        for (const std::size_t end = column + block.format.group; column < end; ++column) {
          out[column] = scale * static_cast<float>(block.code(column)) + offset;
        }
      }
      break;
  }
}

float dot(const Matrix& matrix, std::size_t row, std::span<const float> input) {
  if (!matrix.format->is_quantized()) {
    return dot_floats(matrix, row, input);
  }
  if (matrix.format->encoding == Encoding::bytes) {
    return dot_wide<kRowSums>(matrix, row, input);
  }
  if (matrix.format->encoding == Encoding::table) {
    return dot_wide<1>(matrix, row, input);
  }
  return matrix.format->columns == kBlock ? dot_narrow<kBlock>(matrix, row, input)
                                          : dot_narrow<kSuperBlock>(matrix, row, input);
}

void delta_rule(const DeltaWork& work) {
  std::memmove(work.to, work.from, work.key_size * work.value_size * sizeof(float));
  for (std::size_t token = 0; token < work.tokens; ++token) {
    const std::size_t at = token * work.stride;
    for (std::size_t column = 0; column < work.value_size; ++column) {
      const auto cell = [&](std::size_t row) -> float& {
        return work
            .to[(column / kDeltaTile * work.key_size + row) * kDeltaTile + column % kDeltaTile];
      };
      const auto read = [&](const float* vector) {
        float sum = 0;
        for (std::size_t row = 0; row < work.key_size; ++row) {
          sum = base::fma(cell(row), vector[at + row], sum);
        }
        return sum;
      };
      const float decay = work.decays[at];
      const float change = (work.values[at + column] - decay * read(work.keys)) * work.betas[at];
      for (std::size_t row = 0; row < work.key_size; ++row) {
        cell(row) = base::fma(work.keys[at + row], change, decay * cell(row));
      }
      work.outputs[token * work.output_stride + column] = read(work.queries);
    }
  }
}

}  // namespace nextok::runtime::native::reference
