#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nextok/error.h"
#include "nextok/token.h"

// Plain values to and from Python. All of this needs the GIL.
namespace nextok::python {

namespace nb = nanobind;

// A value's repr, cut to suit an error message.
std::string repr_of(nb::handle value);

// "NAME must be VALID, not VALUE".
std::string must_be(std::string_view name, std::string_view valid, nb::handle value);

// Nothing for a value that is no integer, such as a bool or a float, or that does not fit.
std::optional<std::int64_t> as_integer(nb::handle value);

// The items of a list, tuple, set, range or array; nothing for text, a dict or a scalar.
std::optional<nb::list> as_list(nb::handle value);

// These throw InputError, with the name.
std::uint32_t read_uint32(nb::handle value, std::string_view name);
Token read_token(nb::handle value, std::string_view name);
std::vector<Token> read_tokens(nb::handle value, std::string_view name);
std::string read_text(nb::handle value, std::string_view name);

// Bytes that are not UTF-8 become U+FFFD.
nb::object to_str(std::string_view text);
nb::object to_bytes(std::string_view bytes);
nb::object to_list(std::span<const Token> tokens);
nb::object to_list(std::span<const std::string> texts);

template <class Items, class Convert>
nb::object to_list(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) {
    list.append(convert(item));
  }
  return list;
}

using Fields = std::initializer_list<std::pair<const char*, nb::object>>;

nb::dict to_dict(Fields fields);

// An instance of a class of nextok.results.
nb::object make_result(const char* type, Fields fields);

// An instance of the class of nextok.errors that has the error's name.
nb::object exception_for(const Error& error, std::string_view prefix = {});

// Issues each as a NextokWarning.
void issue_warnings(std::span<const std::string> warnings);

class GilRelease {
 public:
  GilRelease() : thread_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease();

 private:
  PyThreadState* thread_;
};

// Lets other Python threads run meanwhile. `work` must leave Python's objects alone.
template <class Work>
auto without_gil(const Work& work) {
  const GilRelease released;
  return work();
}

// Allows many readers or one writer of an object while the GIL is released. A conflicting thread or
// callback gets an error, since waiting for a lock could deadlock with the GIL.
class BorrowGuard {
 public:
  enum class Kind : std::uint8_t { read, write };

  // `borrows` is the object's count of readers, or -1 while it is written.
  BorrowGuard(int& borrows, Kind kind);
  BorrowGuard(const BorrowGuard&) = delete;
  BorrowGuard(BorrowGuard&& other) noexcept : borrows_(std::exchange(other.borrows_, nullptr)) {}
  BorrowGuard& operator=(const BorrowGuard&) = delete;
  ~BorrowGuard();

 private:
  int* borrows_;
};

}  // namespace nextok::python
