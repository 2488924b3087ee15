#pragma once

// From settings to the form in which the device holds them.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "sampling/chain.h"
#include "sampling/cuda/kernels.h"

namespace nextok::sampling::cuda {

bool is_implemented(std::string_view setting);

// Throws SettingError for a setting of the table that is neither implemented nor at its default.
void check_implemented(const SamplingSettings& settings,
                       std::span<const Setting<SamplingField>> table);

Params params_of(const Chain& chain, std::size_t vocabulary, std::size_t prompt_size,
                 std::uint32_t choice);

// Each biased or banned token once.
std::vector<Bias> biases_of(const Chain& chain);

}  // namespace nextok::sampling::cuda
