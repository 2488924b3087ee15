#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/import/config.h"
#include "model/import/safetensors.h"

namespace nextok::model {

// One tensor of the GGUF, and where it comes from.
struct PlannedTensor {
  std::string name;
  StoredTensor source;
  // Not 0 if the two halves of each head of this size are to be interleaved, along the first axis.
  std::uint32_t interleaved_head = 0;
};

// Throws unless `stored` holds exactly the tensors that `config` calls for, in their shapes.
std::vector<PlannedTensor> plan_tensors(const CheckpointConfig& config, StoredTensors stored);

}  // namespace nextok::model
