#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

struct Arguments {
  std::string_view callee;  // For messages.
  std::vector<Value> positional = {};
  std::vector<Entry> keywords = {};

  // One pointer for each parameter, null if it was left out. "" names a positional-only one.
  template <std::size_t Count>
  std::array<const Value*, Count> bind(const std::string_view (&names)[Count],
                                       std::size_t required = 0) const {
    std::array<const Value*, Count> values = {};
    bind_to(names, required, values);
    return values;
  }
  void expect_none() const { bind_to({}, 0, {}); }

  // The positional arguments from that one on.
  [[nodiscard]] Value as_tuple(std::size_t first = 0) const;

  // These check an argument's type.
  [[nodiscard]] Text text(const Value& value) const;
  [[nodiscard]] std::int64_t whole(const Value* value, std::int64_t otherwise) const;

 private:
  void bind_to(std::span<const std::string_view> names, std::size_t required,
               std::span<const Value*> values) const;
};

inline bool is_given(const Value* argument) {
  return argument != nullptr && !argument->is(Kind::none);
}
bool is_set(const Value* argument);  // Given, and true.

// A filter, a test or a method.
using Builtin = Value (*)(const Value& subject, const Arguments& arguments);

struct NamedBuiltin {
  std::string_view name;
  Builtin run;
};

// Each returns null for an unknown name.
Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name);
Builtin find_filter(std::string_view name);
Builtin find_text_filter(std::string_view name);
Builtin find_list_filter(std::string_view name);
Builtin find_test(std::string_view name);
Builtin find_string_method(std::string_view name);

// range(), namespace() and so on. Undefined for any other name.
Value find_global(const Value& name);

}  // namespace nextok::chat::jinja
