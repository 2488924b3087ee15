#include "bindings/python/values.h"

#include <unistd.h>

#include <algorithm>

#include "nextok/engine/sequence.h"
#include "nextok/kv/cache.h"

namespace nextok::python {
namespace {

constexpr std::size_t kMaxReprBytes = 60;

template <class Type>
bool is_a(const Error& error) {
  return dynamic_cast<const Type*>(&error) != nullptr;
}

const char* class_of(const Error& error) {
  for (const auto& [matches, name] :
       {std::pair<bool, const char*>(is_a<Cancelled>(error), "Cancelled"),
        {is_a<SettingError>(error), "SettingError"},
        {is_a<LogitsError>(error), "LogitsError"},
        {is_a<SnapshotError>(error), "SnapshotError"},
        {is_a<kv::ContextFull>(error), "ContextFull"},
        {is_a<InputError>(error), "InputError"}}) {
    if (matches) {
      return name;
    }
  }
  return "Error";
}

}  // namespace

std::string repr_of(nb::handle value) {
  std::string text = nb::repr(value).c_str();
  std::ranges::replace(text, '\n', ' ');
  return text.size() > kMaxReprBytes ? text.substr(0, kMaxReprBytes) + "..." : text;
}

std::string must_be(std::string_view name, std::string_view valid, nb::handle value) {
  return std::string(name) + " must be " + std::string(valid) + ", not " + repr_of(value);
}

std::optional<std::int64_t> as_integer(nb::handle value) {
  if (PyBool_Check(value.ptr()) || PyIndex_Check(value.ptr()) == 0) {
    return std::nullopt;
  }
  const std::int64_t number = PyLong_AsLongLong(value.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    return std::nullopt;
  }
  return number;
}

std::optional<nb::list> as_list(nb::handle value) {
  const nb::object items =
      nb::hasattr(value, "tolist") ? value.attr("tolist")() : nb::borrow(value);
  if (nb::isinstance<nb::str>(items) || nb::isinstance<nb::bytes>(items) ||
      nb::isinstance<nb::dict>(items) || !nb::hasattr(items, "__iter__")) {
    return std::nullopt;
  }
  return nb::list(nb::handle(items));
}

std::uint32_t read_uint32(nb::handle value, std::string_view name) {
  const std::optional<std::int64_t> number = as_integer(value);
  if (!number || !std::in_range<std::uint32_t>(*number)) {
    throw InputError(must_be(name, "an integer from 0 to 2^32 - 1", value));
  }
  return static_cast<std::uint32_t>(*number);
}

Token read_token(nb::handle value, std::string_view name) {
  const std::optional<std::int64_t> id = as_integer(value);
  if (!id || *id < 0 || !std::in_range<Token>(*id)) {
    throw InputError(std::string(name) + " has " + repr_of(value) + ", which is not a token id");
  }
  return static_cast<Token>(*id);
}

std::vector<Token> read_tokens(nb::handle value, std::string_view name) {
  const std::optional<nb::list> items = as_list(value);
  if (!items) {
    throw InputError(must_be(name, "a list of token ids", value));
  }
  std::vector<Token> tokens;
  tokens.reserve(items->size());
  for (const nb::handle item : *items) {
    tokens.push_back(read_token(item, name));
  }
  return tokens;
}

std::string read_text(nb::handle value, std::string_view name) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) {
    PyErr_Clear();
    throw InputError(must_be(name, "a string with no lone surrogates", value));
  }
  return {text, static_cast<std::size_t>(size)};
}

nb::object to_str(std::string_view text) {
  PyObject* made =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (made == nullptr) {
    nb::raise_python_error();
  }
  return nb::steal(made);
}

nb::object to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

nb::object to_list(std::span<const Token> tokens) {
  // Sized at once, since a tokenizer's list may be long.
  nb::object list = nb::steal(PyList_New(std::ssize(tokens)));
  if (!list) {
    throw nb::python_error();
  }
  for (Py_ssize_t at = 0; const Token token : tokens) {
    PyList_SetItem(list.ptr(), at++, nb::int_(token).release().ptr());
  }
  return list;
}

nb::object to_list(std::span<const std::string> texts) { return to_list(texts, to_str); }

nb::dict to_dict(Fields fields) {
  nb::dict dict;
  for (const auto& [name, value] : fields) {
    dict[name] = value;
  }
  return dict;
}

nb::object make_result(const char* type, Fields fields) {
  const nb::dict keywords = to_dict(fields);
  return nb::module_::import_("nextok.results").attr(type)(**keywords);
}

nb::object exception_for(const Error& error, std::string_view prefix) {
  return nb::module_::import_("nextok.errors")
      .attr(class_of(error))(to_str(std::string(prefix) + error.what()));
}

void issue_warnings(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) {
    nb::module_::import_("nextok.errors").attr("warn")(to_str(warning));
  }
}

GilRelease::~GilRelease() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // Python is exiting and unwinds this daemon thread, which would abort in a destructor. Park it.
    for (;;) {
      pause();
    }
  }
}

BorrowGuard::BorrowGuard(int& borrows, Kind kind) : borrows_(&borrows) {
  if (borrows < 0 || (borrows > 0 && kind == Kind::write)) {
    throw Error("the object is in use by another call, and serves one thread at a time");
  }
  borrows = kind == Kind::write ? -1 : borrows + 1;
}

BorrowGuard::~BorrowGuard() {
  if (borrows_ != nullptr) {
    *borrows_ = std::max(*borrows_ - 1, 0);
  }
}

}  // namespace nextok::python
