#pragma once

#include <string>
#include <vector>

#include "model/import/model_map.h"
#include "model/import/safetensors.h"

namespace nextok::model {

// One tensor of the GGUF, and the stored values that it is made of.
struct PlannedTensor {
  std::string name;
  Shape shape;
  Conversion conversion;
  // One vector or matrix, or a matrix for each expert. Each may be a slice of a stored tensor.
  std::vector<StoredTensor> parts;
};

// Throws unless `stored` holds exactly the tensors that `model` calls for, in their shapes.
std::vector<PlannedTensor> plan_tensors(const ModelMap& model, StoredTensors stored);

}  // namespace nextok::model
