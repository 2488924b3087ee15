#pragma once

#include <cstddef>
#include <span>

#include "runtime/native/matrix.h"
#include "runtime/native/simd/kernels.h"

// What a matrix's bytes mean, and the arithmetic of a product, in plain scalar code. Every kernel
// gives these bits. docs/internals/arithmetic.md has the same in words.
namespace nextok::runtime::native::reference {

// The weights of a row, each the float nearest to its exact value. `out` has matrix.columns.
void dequantize(const Matrix& matrix, std::size_t row, std::span<float> out);

// One row of weights times matrix.columns activations.
float dot(const Matrix& matrix, std::size_t row, std::span<const float> input);

// One head of a gated delta net, over some tokens.
void delta_rule(const DeltaWork& work);

}  // namespace nextok::runtime::native::reference
