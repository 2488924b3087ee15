#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gguf/writer.h"
#include "model/import/config.h"
#include "model/import/safetensors.h"
#include "model/reporter.h"
#include "model/source.h"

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

// Adds the tensors, and the keys that say how they are stored, to the header.
void declare_weights(std::span<const PlannedTensor> plan, WeightType weights, gguf::Writer& writer);

// Converts and appends the tensors' data, about a megabyte at a time.
void append_weights(std::span<const PlannedTensor> plan, WeightType weights, gguf::Writer& writer,
                    const Reporter& reporter);

}  // namespace nextok::model
