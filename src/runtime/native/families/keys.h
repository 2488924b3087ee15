#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>

#include "gguf/file.h"
#include "runtime/native/unsupported.h"

namespace nextok::runtime::native {

// The metadata under an architecture's name. It remembers which keys were asked for, so that the
// others can be refused: ignoring one could change the maths in silence. Every call throws
// Unsupported for a value that it cannot give.
class Keys {
 public:
  Keys(const gguf::File& file, const std::string& architecture)
      : file_(file), prefix_(architecture + ".") {}

  [[nodiscard]] bool has(std::string_view name) const { return peek(name) != nullptr; }

  // An integer from 1 up, and one from 0 up that is 0 if absent.
  std::size_t count(std::string_view name, std::optional<std::size_t> fallback = {});
  std::size_t count_or_zero(std::string_view name);
  float positive(std::string_view name, std::optional<float> fallback = {});
  float finite(std::string_view name, float fallback);

  // For a key that holds one value for all layers, or a list with one for each. It may be 0.
  std::size_t count_in(std::string_view name, std::size_t layer,
                       std::optional<std::size_t> fallback = {});
  // Nothing if the key is absent or is no list.
  std::optional<bool> flag_in(std::string_view name, std::size_t layer);

  template <class Value>
  Value get(std::string_view name, std::optional<Value> fallback) {
    const gguf::Value* found = take(name);
    if (found == nullptr && fallback) {
      return *fallback;
    }
    if (const auto* value = std::get_if<Value>(found)) {
      return *value;
    }
    throw Unsupported(fmt::format("{} {}{}", found ? "this type of value for" : "a model without",
                                  prefix_, name));
  }

  // For a key that must be absent, or have the only value that this runtime supports.
  template <class Value>
  void expect(std::string_view name, Value only) {
    if (const auto value = get<Value>(name, only); value != only) {
      refuse(name, value);
    }
  }

  // For keys that have no effect on this model's text.
  void ignore(std::initializer_list<std::string_view> names);
  void ignore_section(std::string_view section);

  template <class Value>
  [[noreturn]] void refuse(std::string_view name, const Value& value) const {
    throw Unsupported(fmt::format("{}{} = {}", prefix_, name, value));
  }
  void refuse_others() const;

 private:
  [[nodiscard]] const gguf::Value* peek(std::string_view name) const;
  const gguf::Value* take(std::string_view name);
  [[nodiscard]] std::size_t in_range(std::string_view name, std::int64_t value,
                                     std::int64_t least) const;
  template <class List>
  auto entry(std::string_view name, const List& list, std::size_t layer);

  const gguf::File& file_;
  std::string prefix_;
  std::set<std::string> known_;
};

}  // namespace nextok::runtime::native
