#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/file.h"
#include "nextok/error.h"

namespace nextok::base {

static_assert(std::endian::native == std::endian::little, "the file formats are little-endian");

// Reads little-endian values front to back, from memory or from a file. A read past the end throws
// InputError(past_end) before it allocates anything, so a damaged length cannot exhaust memory.
class BinaryReader {
 public:
  // The bytes or the file must outlive the reader.
  BinaryReader(std::span<const std::byte> bytes, std::string past_end)
      : ready_(bytes), size_(bytes.size()), past_end_(std::move(past_end)) {}
  BinaryReader(const File& file, std::string past_end)
      : file_(&file), size_(file.size()), past_end_(std::move(past_end)) {}

  [[nodiscard]] std::size_t offset() const { return offset_; }
  [[nodiscard]] std::size_t remaining() const { return size_ - offset_; }

  // Throws unless `count` items of `item_size` bytes remain.
  void require(std::size_t count, std::size_t item_size = 1) const {
    if (count > remaining() / item_size) {
      throw InputError(past_end_);
    }
  }

  // Bytes in memory are returned in place. Those of a file are valid until the next read.
  std::span<const std::byte> bytes(std::size_t count) {
    require(count);
    if (count > ready_.size()) {
      buffer_.resize(std::min(std::max(count, kBufferSize), remaining()));
      file_->read(offset_, buffer_);
      ready_ = buffer_;
    }
    offset_ += count;
    return std::exchange(ready_, ready_.subspan(count)).first(count);
  }

  std::string_view text(std::size_t size) {
    return {reinterpret_cast<const char*>(bytes(size).data()), size};
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Number read() {
    Number value{};
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  static constexpr std::size_t kBufferSize = 65536;

  const File* file_ = nullptr;
  std::vector<std::byte> buffer_;
  std::span<const std::byte> ready_;  // The unread bytes that are in memory.
  std::size_t offset_ = 0;
  std::size_t size_;
  std::string past_end_;
};

}  // namespace nextok::base
