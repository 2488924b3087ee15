#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "nextok/engine/prepare.h"

// Holds a request to its RequestLimits. Each throws InputError, with the field that is past one.
namespace nextok::engine {

void check_lists(const Options& options, const RequestLimits& limits);

void check_prompts(std::span<const std::vector<Token>> prompts, std::size_t choices,
                   const RequestLimits& limits);

// Lowers max_tokens to one reply's share of the limit, unless the `room` in the context is less
// anyway. Returns whether it did.
bool share_tokens(DecodeSettings& settings, std::size_t replies, std::size_t room,
                  const RequestLimits& limits);

}  // namespace nextok::engine
