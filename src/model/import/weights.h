#pragma once

#include <span>

#include "gguf/writer.h"
#include "model/import/tensor_plan.h"
#include "model/reporter.h"
#include "model/source.h"

namespace nextok::model {

// Adds the tensors, and the keys that say how they are stored, to the header.
void declare_weights(std::span<const PlannedTensor> plan, WeightType weights, gguf::Writer& writer);

// Converts and appends the tensors' data, about a megabyte at a time.
void append_weights(std::span<const PlannedTensor> plan, WeightType weights, gguf::Writer& writer,
                    const Reporter& reporter);

}  // namespace nextok::model
