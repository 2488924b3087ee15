#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nextok::engine {

// A hash of every byte of a model's files, since a fine-tune may change as little as one row of one
// tensor. It is the same on any number of threads; 0 is one for each core.
std::uint64_t fingerprint_of(std::span<const std::span<const std::byte>> files,
                             std::size_t threads);

}  // namespace nextok::engine
