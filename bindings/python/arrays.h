#pragma once

#include <nanobind/ndarray.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bindings/python/values.h"
#include "nextok/sampling/logits.h"

namespace nextok::python {

enum class Element : std::uint8_t { f32, f16, bf16, word, other };  // A word is int32 or uint32.

// A caller's array in host memory, kept alive and in place. Making and destroying it needs the GIL,
// and reading it does not.
class Array {
 public:
  static constexpr std::size_t kMaxAxes = 3;

  // Throws InputError, with the name, for anything but an array of up to kMaxAxes axes.
  Array(nb::handle source, std::string_view name, bool writable = false);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] Element element() const { return element_; }
  [[nodiscard]] std::size_t element_size() const {
    return element_ == Element::f16 || element_ == Element::bf16 ? 2 : 4;
  }
  [[nodiscard]] std::size_t axes() const { return axes_; }
  [[nodiscard]] std::size_t size(std::size_t axis) const { return shape_[axis]; }
  [[nodiscard]] std::ptrdiff_t stride(std::size_t axis) const { return strides_[axis]; }  // Bytes.

  // Throws InputError: "NAME must be VALID, not an array of float64 and shape (2, 3)".
  [[noreturn]] void refuse(std::string_view valid) const;

 private:
  struct Buffer : Py_buffer {
    Buffer() : Py_buffer{} {}
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { PyBuffer_Release(this); }
  };

  bool try_buffer(nb::handle source, bool writable);
  bool try_bfloat16(bool writable);
  bool try_dlpack(bool writable);
  void set_axes(std::size_t axes);

  nb::object source_;
  std::string_view name_;
  Buffer buffer_;
  nb::ndarray<nb::ro> tensor_;
  std::byte* data_ = nullptr;
  Element element_ = Element::other;
  std::size_t axes_ = 0;
  std::array<std::size_t, kMaxAxes> shape_ = {};
  std::array<std::ptrdiff_t, kMaxAxes> strides_ = {};
};

// One row, or a batch of them. A row is read in place if its numbers are adjacent and aligned, and
// all are gathered otherwise.
class Rows {
 public:
  [[nodiscard]] bool is_batch() const { return array_.axes() == 2; }
  [[nodiscard]] std::size_t count() const { return is_batch() ? array_.size(0) : 1; }
  [[nodiscard]] std::size_t width() const { return array_.size(array_.axes() - 1); }

 protected:
  Rows(nb::handle source, std::string_view name, bool is_mask);

  [[nodiscard]] const void* row(std::size_t index) const {
    return first_ + (static_cast<std::ptrdiff_t>(index) * row_stride_);
  }
  [[nodiscard]] Element element() const { return array_.element(); }

 private:
  void gather();

  Array array_;
  std::vector<std::byte> gathered_;
  const std::byte* first_;
  std::ptrdiff_t row_stride_;
};

class LogitRows : public Rows {
 public:
  explicit LogitRows(nb::handle source, std::string_view name = "logits")
      : Rows(source, name, false) {}

  [[nodiscard]] Logits operator[](std::size_t index) const;
  [[nodiscard]] std::vector<Logits> all() const;
};

class MaskRows : public Rows {
 public:
  explicit MaskRows(nb::handle source) : Rows(source, "mask", true) {}

  // A single row serves every index.
  [[nodiscard]] TokenMask operator[](std::size_t index) const {
    return {static_cast<const std::uint32_t*>(row(count() == 1 ? 0 : index)), width()};
  }
};

}  // namespace nextok::python
