#pragma once

// What every function of the C API does with its arguments and its exceptions.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nextok.h"
#include "nextok/error.h"

namespace nextok::c {

class NotLoaded : public Error {
 public:
  NotLoaded() : Error("no model is loaded") {}
};

// For a catch block: keeps the exception's message for nextok_last_error().
nextok_status fail() noexcept;

template <class Work>
nextok_status guard(const Work& work) noexcept {
  try {
    work();
    return NEXTOK_OK;
  } catch (...) {
    return fail();
  }
}

[[noreturn]] void refuse(std::string_view argument, std::string_view cause);

void log(nextok_log_level level, const std::string& line);

template <class Value>
Value& required(Value* pointer, std::string_view name) {
  if (pointer == nullptr) {
    refuse(name, "is a null pointer");
  }
  return *pointer;
}

// As guard(), and stores the result of `make` in `out`. After an error, `out` holds `none`.
template <class Value, class Make>
nextok_status guard_out(Value* out, const Make& make, Value none = {}) noexcept {
  return guard([&] {
    required(out, "out") = none;
    *out = make();
  });
}

inline std::string_view string_of(const char* text, std::string_view name) {
  return &required(text, name);
}

inline std::string string_or(const char* text, const std::string& fallback = {}) {
  return text != nullptr ? text : fallback;
}

template <class Item>
std::span<const Item> span_of(const Item* items, std::size_t count, std::string_view name) {
  return {count == 0 ? nullptr : &required(items, name), count};
}

template <class Item>
std::vector<Item> vector_of(const Item* items, std::size_t count, std::string_view name) {
  const std::span<const Item> all = span_of(items, count, name);
  return {all.begin(), all.end()};
}

std::vector<std::string> strings_of(const char* const* texts, std::size_t count,
                                    std::string_view name);

// The C++ enum that has the same numbers, up to `last`.
template <class Enum, class CEnum>
Enum enum_of(const CEnum& given, Enum last, std::string_view name) {
  std::int32_t value = 0;
  std::memcpy(&value, &given, sizeof value);  // C lets it be any number.
  if (value < 0 || value > static_cast<std::int32_t>(last)) {
    refuse(name, "has the unknown value " + std::to_string(value));
  }
  return static_cast<Enum>(value);
}

// Copies a struct that starts with its size. Throws if a byte past `known_size` is not 0.
void read_sized(const void* given, void* known, std::size_t known_size, std::string_view name);

// Reads an options struct from a caller built against any release. Null gives the defaults.
template <class Options>
Options options_of(const Options* given, std::string_view name) {
  Options known = {};
  if (given != nullptr) {
    read_sized(given, &known, sizeof known, name);
  }
  if constexpr (requires { known.reserved; }) {
    if (known.reserved != 0) {
      refuse(name, "sets `reserved`, which must be 0");
    }
  }
  return known;
}

// Other languages see all handles as one pointer type, so each starts with a tag that is checked.
enum class Kind : std::uint64_t {
  cancel = 0x6E78'746B'5F63'0001,
  settings,
  sampler,
  vocabulary,
  stream,
  engine,
  sequence,
  generation,
  tokenizer,
  grammar,
  token_index,
  matcher,
};

template <Kind kKind>
struct Handle {
  static constexpr Kind kOwnKind = kKind;
  Kind kind = kOwnKind;
};

template <class Object>
bool is_handle(const Object* handle) {
  std::uint64_t mark = 0;
  if (handle != nullptr) {
    std::memcpy(&mark, static_cast<const void*>(handle), sizeof mark);
  }
  return mark == static_cast<std::uint64_t>(Object::kOwnKind);
}

template <class Object>
Object& handle_of(Object* handle, std::string_view name) {
  if (!is_handle(&required(handle, name))) {
    refuse(name, "is not a handle of that kind");
  }
  return *handle;
}

template <class Object>
void free_handle(Object* handle) noexcept {
  if (handle != nullptr && guard([&] { delete &handle_of(handle, "what is freed"); }) != 0) {
    guard([] { log(NEXTOK_LOG_ERROR, nextok_last_error()); });
  }
}

// Each call or sequence that uses the flag shares ownership, so its handle may be freed any time.
using CancelFlag = std::shared_ptr<std::atomic<bool>>;

CancelFlag flag_of(const nextok_cancel* optional);

}  // namespace nextok::c
