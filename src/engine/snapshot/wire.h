#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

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
class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  std::span<const std::byte> take(std::size_t size) {
    if (size > rest_.size()) {
      throw InputError("it is damaged: a field runs past its end");
    }
    const std::span<const std::byte> taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

 private:
  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      value = choice(1) != 0;
    } else if constexpr (std::is_enum_v<Value>) {
      value = static_cast<Value>(choice(static_cast<std::uint8_t>(last_of(*this, value))));
    } else if constexpr (Scalar<Value>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else {
      fields(*this, value);
    }
  }

  void get(std::span<const std::byte>& blob) { blob = take(count()); }

  void get(std::string& text) {
    const std::span<const std::byte> blob = take(count());
    text.assign(reinterpret_cast<const char*>(blob.data()), blob.size());
  }

  template <class Item>
  void get(std::vector<Item>& items) {
    items.clear();
    for (std::size_t left = count(); left != 0; --left) {
      get(items.emplace_back());
    }
  }

  template <class Value>
  void get(std::optional<Value>& value) {
    value.reset();
    if (choice(1) != 0) {
      get(value.emplace());
    }
  }

  std::size_t count() {
    std::size_t value = 0;
    get(value);
    return value;
  }

  std::uint8_t choice(std::uint8_t last) {
    const auto value = static_cast<std::uint8_t>(take(1).front());
    if (value > last) {
      throw InputError("it is damaged: a field has the unknown value " + std::to_string(value));
    }
    return value;
  }

  std::span<const std::byte> rest_;
};

}  // namespace nextok::engine::wire
