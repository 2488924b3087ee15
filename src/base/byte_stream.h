#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.h"

namespace nextok::base {

using ByteSink = std::function<void(std::span<const std::byte> piece)>;

// Bytes that are too many to copy, such as a cache's. They are made in pieces as they are written.
struct ByteStream {
  std::size_t size = 0;
  std::function<void(const ByteSink& sink)> write;
};

inline ByteStream stream_of(std::vector<std::byte> bytes) {
  const auto shared = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {shared->size(), [shared](const ByteSink& sink) { sink(*shared); }};
}

inline std::vector<std::byte> collect(const ByteStream& stream) {
  std::vector<std::byte> bytes;
  bytes.reserve(stream.size);
  stream.write([&](std::span<const std::byte> piece) {
    bytes.insert(bytes.end(), piece.begin(), piece.end());
  });
  return bytes;
}

// Writes both, and returns the hash() of all their bytes.
inline std::uint64_t write_hashed(std::span<const std::byte> head, const ByteStream& body,
                                  const ByteSink& sink) {
  RunningHash hash;
  const auto add = [&](std::span<const std::byte> piece) {
    hash.add(piece);
    sink(piece);
  };
  add(head);
  body.write(add);
  return hash.value();
}

}  // namespace nextok::base
