#pragma once

#include <cstddef>
#include <vector>

#include "base/file.h"
#include "gguf/file.h"
#include "runtime/native/architecture.h"
#include "runtime/native/matrix.h"

namespace nextok::runtime::native {

// A vector that the model lacks is empty.
struct Projection {
  Matrix matrix;
  std::vector<float> bias;
};

struct Layer {
  std::vector<float> attention_norm;
  Projection query;
  Projection key;
  Projection value;
  std::vector<float> query_norm;
  std::vector<float> key_norm;
  Projection attention_output;
  std::vector<float> feed_forward_norm;
  Projection gate;
  Projection up;
  Projection down;
};

// Matrices point into the mapped file; the small vectors are copies.
struct Weights {
  Matrix embedding;
  std::vector<Layer> layers;
  std::vector<float> output_norm;
  Projection output;
  std::vector<float> rope_divisors;  // Llama 3's scaling: one for each frequency.
};

// Maps each part of the model into `mapped`, which must outlive the weights. Throws Unsupported for
// a tensor that is missing, left over, or of another shape or type.
Weights map_weights(const gguf::File& file, const Architecture& shape,
                    std::vector<base::MappedFile>& mapped);

}  // namespace nextok::runtime::native
