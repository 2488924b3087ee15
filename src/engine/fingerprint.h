#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace nextok::engine {

// Each range is hashed in blocks of this size, which is part of the snapshot format.
inline constexpr std::size_t kFingerprintBlock = std::size_t{4} << 20U;

// A hash of every byte, since a fine-tune may change as little as one row of one tensor. It is the
// same on any number of threads; 0 is one for each core. Those threads call `after_block` with each
// block that they have hashed.
std::uint64_t fingerprint_of(
    std::span<const std::span<const std::byte>> ranges, std::size_t threads,
    const std::function<void(std::span<const std::byte>)>& after_block = {});

}  // namespace nextok::engine
