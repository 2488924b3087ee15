#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/binary_reader.h"
#include "nextok/error.h"

// Values as a snapshot stores them. Writer and Reader take the same calls, so that one function
// `fields(wire, value)` describes a struct for both.
namespace nextok::engine::wire {

static_assert(sizeof(std::size_t) == sizeof(std::uint64_t));

template <class Value>
concept Scalar = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

class Writer {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  void append(std::span<const std::byte> more) {
    bytes_.insert(bytes_.end(), more.begin(), more.end());
  }

  [[nodiscard]] std::vector<std::byte>& bytes() { return bytes_; }

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (Scalar<Value>) {
      append(std::as_bytes(std::span(&value, 1)));
    } else {
      fields(*this, value);
    }
  }

  void put(std::span<const std::byte> blob) {
    put(blob.size());
    append(blob);
  }

  void put(const std::string& text) {
    put(text.size());
    append(std::as_bytes(std::span(text)));
  }

  template <class Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) {
      put(item);
    }
  }

  template <class Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value) {
      put(*value);
    }
  }

  std::vector<std::byte> bytes_;
};

// Throws InputError for what a Writer cannot have written. It allocates only for what it has read.
class Reader : public base::BinaryReader {
 public:
  explicit Reader(std::span<const std::byte> bytes)
      : BinaryReader(bytes, "it is damaged: a field runs past its end") {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

 private:
  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      value = read_choice(1) != 0;
    } else if constexpr (std::is_enum_v<Value>) {
      value = static_cast<Value>(read_choice(static_cast<std::uint8_t>(last_of(*this, value))));
    } else if constexpr (Scalar<Value>) {
      value = read<Value>();
    } else {
      fields(*this, value);
    }
  }

  void get(std::span<const std::byte>& blob) { blob = bytes(read<std::size_t>()); }

  void get(std::string& value) { value = text(read<std::size_t>()); }

  template <class Item>
  void get(std::vector<Item>& items) {
    items.clear();
    for (auto left = read<std::size_t>(); left != 0; --left) {
      get(items.emplace_back());
    }
  }

  template <class Value>
  void get(std::optional<Value>& value) {
    value.reset();
    if (read_choice(1) != 0) {
      get(value.emplace());
    }
  }

  // A bool or an enum, whose values go from 0 to `last`.
  std::uint8_t read_choice(std::uint8_t last) {
    const auto value = read<std::uint8_t>();
    if (value > last) {
      throw InputError("it is damaged: a field has the unknown value " + std::to_string(value));
    }
    return value;
  }
};

}  // namespace nextok::engine::wire
