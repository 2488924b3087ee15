#include "bindings/python/arrays.h"

#include <bit>
#include <cstring>

namespace nextok::python {
namespace {

// `format` is in the notation of Python's struct module.
Element element_of(std::string_view format, Py_ssize_t size) {
  constexpr std::string_view kNativeOrders =
      std::endian::native == std::endian::little ? "@=^<" : "@=^>!";
  if (!format.empty() && kNativeOrders.find(format.front()) != std::string_view::npos) {
    format.remove_prefix(1);
  }
  if (format == "f") {
    return Element::f32;
  }
  if (format == "e") {
    return Element::f16;
  }
  const bool is_integer = format == "i" || format == "I" || format == "l" || format == "L";
  return is_integer && size == 4 ? Element::word : Element::other;
}

Element element_of(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  const auto is = [&](Code code, std::uint8_t bits) {
    return type.code == static_cast<std::uint8_t>(code) && type.bits == bits && type.lanes == 1;
  };
  if (is(Code::Float, 32)) {
    return Element::f32;
  }
  if (is(Code::Float, 16)) {
    return Element::f16;
  }
  if (is(Code::Bfloat, 16)) {
    return Element::bf16;
  }
  return is(Code::Int, 32) || is(Code::UInt, 32) ? Element::word : Element::other;
}

std::string attribute_text(nb::handle value, const char* name) {
  const nb::object attribute = nb::getattr(value, name, nb::none());
  return attribute.is_none() ? "" : nb::str(nb::handle(attribute)).c_str();
}

}  // namespace

Array::Array(nb::handle source, std::string_view name, bool writable)
    : source_(nb::borrow(source)), name_(name) {
  // A masked array's buffer still holds the masked numbers. Only a class that Python code defines
  // can be one, which saves asking each ndarray for its name.
  if ((PyType_GetFlags(Py_TYPE(source.ptr())) & Py_TPFLAGS_HEAPTYPE) != 0 &&
      source.type().attr("__name__").equal(nb::str("MaskedArray"))) {
    throw InputError(std::string(name) + " must be a plain array, not a masked one: use filled()");
  }
  // NumPy's buffer is several times quicker to get than its DLPack capsule.
  if (!try_buffer(source, writable) && !try_bfloat16(writable) && !try_dlpack(writable)) {
    refuse(writable ? "a writable array in host memory" : "an array in host memory");
  }
}

bool Array::try_buffer(nb::handle source, bool writable) {
  if (PyObject_CheckBuffer(source.ptr()) == 0) {
    return false;
  }
  if (PyObject_GetBuffer(source.ptr(), &buffer_, writable ? PyBUF_RECORDS : PyBUF_RECORDS_RO) !=
      0) {
    PyErr_Clear();
    return false;
  }
  set_axes(static_cast<std::size_t>(buffer_.ndim));
  data_ = static_cast<std::byte*>(buffer_.buf);
  element_ = element_of(buffer_.format == nullptr ? "B" : buffer_.format, buffer_.itemsize);
  std::ptrdiff_t dense = buffer_.itemsize;  // ctypes gives no strides.
  for (std::size_t axis = axes_; axis-- > 0;) {
    shape_[axis] = static_cast<std::size_t>(buffer_.shape[axis]);
    strides_[axis] = buffer_.strides == nullptr ? dense : buffer_.strides[axis];
    dense *= buffer_.shape[axis];
  }
  return true;
}

// Neither the buffer protocol nor DLPack can describe a NumPy array of ml_dtypes.bfloat16.
bool Array::try_bfloat16(bool writable) {
  if (PyObject_CheckBuffer(source_.ptr()) == 0 || attribute_text(source_, "dtype") != "bfloat16" ||
      attribute_text(source_.attr("dtype"), "isnative") != "True" ||
      !try_buffer(source_.attr("view")("uint16"), writable)) {
    return false;
  }
  element_ = Element::bf16;
  return true;
}

bool Array::try_dlpack(bool writable) {
  nb::object tensor = source_;
  if (!nb::hasattr(tensor, "__dlpack__")) {
    return false;
  }
  // torch exports no tensor that has a gradient, and exports a negated view without its sign.
  if (nb::hasattr(tensor, "resolve_neg") &&
      (nb::cast<bool>(tensor.attr("requires_grad")) || nb::cast<bool>(tensor.attr("is_neg")()))) {
    if (writable) {
      return false;
    }
    tensor = tensor.attr("detach")().attr("resolve_neg")();
  }
  nb::ndarray<> mutable_tensor;
  if (!nb::try_cast(tensor, tensor_, false) ||
      (writable && !nb::try_cast(tensor, mutable_tensor, false))) {
    PyErr_Clear();
    return false;
  }
  const int device = tensor_.device_type();
  if ((device != nb::device::cpu::value && device != nb::device::cuda_host::value) ||
      (tensor_.data() == nullptr && tensor_.size() != 0)) {
    return false;
  }
  set_axes(tensor_.ndim());
  data_ = static_cast<std::byte*>(const_cast<void*>(tensor_.data()));
  element_ = element_of(tensor_.dtype());
  for (std::size_t axis = 0; axis < axes_; ++axis) {
    shape_[axis] = tensor_.shape(axis);
    strides_[axis] = tensor_.stride(axis) * static_cast<std::ptrdiff_t>(tensor_.itemsize());
  }
  return true;
}

void Array::set_axes(std::size_t axes) {
  if (axes > kMaxAxes) {
    refuse("an array of fewer axes");
  }
  axes_ = axes;
}

void Array::refuse(std::string_view valid) const {
  const std::string type = attribute_text(source_, "dtype");
  if (type.empty()) {
    throw InputError(must_be(name_, valid, source_));
  }
  const std::string device = attribute_text(source_, "device");
  throw InputError(std::string(name_) + " must be " + std::string(valid) + ", not an array of " +
                   type + " and shape " + attribute_text(source_, "shape") +
                   (device.empty() || device == "cpu" ? "" : " on " + device));
}

Rows::Rows(nb::handle source, std::string_view name, bool is_mask)
    : array_(source, name), first_(array_.data()), row_stride_(is_batch() ? array_.stride(0) : 0) {
  if (element() == Element::other || is_mask != (element() == Element::word)) {
    array_.refuse(is_mask ? "packed bits in int32 or uint32, in this machine's byte order"
                          : "float32, float16 or bfloat16, in this machine's byte order");
  }
  // An empty mask would allow every token.
  if (array_.axes() < 1 || array_.axes() > 2 || width() == 0 || width() > kMaxVocabulary) {
    array_.refuse("one row or a batch of rows, each of 1 to 2^20 - 1 numbers");
  }
  const auto size = static_cast<std::ptrdiff_t>(array_.element_size());
  if (array_.stride(array_.axes() - 1) != size || row_stride_ % size != 0 ||
      std::bit_cast<std::uintptr_t>(first_) % array_.element_size() != 0) {
    gather();
  }
}

void Rows::gather() {
  const std::size_t size = array_.element_size();
  const std::ptrdiff_t stride = array_.stride(array_.axes() - 1);
  gathered_.resize(count() * width() * size);
  std::byte* out = gathered_.data();
  for (std::size_t index = 0; index < count(); ++index) {
    const auto* in = static_cast<const std::byte*>(row(index));
    for (std::size_t i = 0; i < width(); ++i, out += size) {
      std::memcpy(out, in + (static_cast<std::ptrdiff_t>(i) * stride), size);
    }
  }
  first_ = gathered_.data();
  row_stride_ = static_cast<std::ptrdiff_t>(width() * size);
}

Logits LogitRows::operator[](std::size_t index) const {
  const LogitType half = element() == Element::f16 ? LogitType::f16 : LogitType::bf16;
  return {row(index), width(), element() == Element::f32 ? LogitType::f32 : half};
}

std::vector<Logits> LogitRows::all() const {
  std::vector<Logits> rows(count());
  for (std::size_t index = 0; index < rows.size(); ++index) {
    rows[index] = (*this)[index];
  }
  return rows;
}

}  // namespace nextok::python
