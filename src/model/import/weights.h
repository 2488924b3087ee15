#pragma once

#include <span>

#include "model/import/gguf_writer.h"
#include "model/import/tensor_plan.h"
#include "model/reporter.h"
#include "model/source.h"

namespace nextok::model {

// Adds the tensors, and the keys that say how they are stored, to the header.
void declare_weights(std::span<const PlannedTensor> plan, WeightType weights, GgufWriter& writer);

// Converts and appends the tensors' data, about a megabyte at a time.
void append_weights(std::span<const PlannedTensor> plan, WeightType weights, GgufWriter& writer,
                    const Reporter& reporter);

}  // namespace nextok::model
