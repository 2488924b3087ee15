#include <nanobind/stl/optional.h>

#include <bit>
#include <sstream>

#include "bindings/python/arrays.h"
#include "bindings/python/module.h"
#include "nextok/kv.h"

namespace nextok::python {
namespace {

struct SharedCache {
  kv::HostCache cache;
  int borrows = 0;
};

template <class View>
View view_of(const Array& array) {
  if (array.axes() != 3 || array.element() == Element::word || array.element() == Element::other) {
    array.refuse("float32, float16 or bfloat16 of shape (tokens, heads, head_size)");
  }
  const auto size = static_cast<std::ptrdiff_t>(array.element_size());
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (array.stride(axis) % size != 0 ||
        std::bit_cast<std::uintptr_t>(array.data()) % array.element_size() != 0) {
      array.refuse("aligned to the size of its numbers");
    }
    if (std::is_same_v<View, kv::MutableView> && array.stride(axis) == 0 && array.size(axis) > 1 &&
        array.size(0) != 0) {
      array.refuse("an array whose numbers do not overlap");
    }
  }
  const kv::Scalar half = array.element() == Element::f16 ? kv::Scalar::f16 : kv::Scalar::bf16;
  View view;
  view.data = array.data();
  view.type = array.element() == Element::f32 ? kv::Scalar::f32 : half;
  view.shape = {array.size(0), array.size(1), array.size(2)};
  view.strides = {array.stride(0) / size, array.stride(1) / size, array.stride(2) / size};
  return view;
}

// `given`, or if that is None a new NumPy array.
nb::object output_for(nb::handle given, kv::Shape shape, kv::Scalar type) {
  if (!given.is_none()) {
    return nb::borrow(given);
  }
  if (type == kv::Scalar::bf16) {
    throw InputError("NumPy has no bfloat16, so give the arrays to write to");
  }
  return nb::module_::import_("numpy").attr("empty")(
      nb::make_tuple(shape.tokens, shape.heads, shape.head_size),
      type == kv::Scalar::f32 ? "float32" : "float16");
}

kv::Scalar read_source(nb::handle value) {
  const std::string text = read_text(value, "source");
  for (const kv::Scalar type : {kv::Scalar::f32, kv::Scalar::f16, kv::Scalar::bf16}) {
    if (kv::name(type) == text) {
      return type;
    }
  }
  throw InputError(must_be("source", "f32, f16 or bf16", value));
}

void make_cache(SharedCache* self, std::size_t heads, std::size_t head_size, nb::handle type,
                nb::handle source, std::size_t group, bool rotate,
                std::optional<std::size_t> context, std::size_t window, std::size_t rollback) {
  new (self) SharedCache{kv::HostCache({.heads = heads,
                                        .head_size = head_size,
                                        .type = kv::parse_type(read_text(type, "type")),
                                        .source = read_source(source),
                                        .group = group,
                                        .rotate = rotate,
                                        .context = context.value_or(kv::Format().context),
                                        .window = window,
                                        .rollback = rollback})};
}

template <class Work>
auto reading(SharedCache& self, const Work& work) {
  const BorrowGuard borrow(self.borrows, BorrowGuard::Kind::read);
  return without_gil(work);
}

template <class Work>
void writing(SharedCache& self, const Work& work) {
  const BorrowGuard borrow(self.borrows, BorrowGuard::Kind::write);
  without_gil(work);
}

void append_tokens(SharedCache& self, nb::handle keys, nb::handle values, std::size_t row) {
  const Array key_array(keys, "keys");
  const Array value_array(values, "values");
  const auto key_view = view_of<kv::View>(key_array);
  const auto value_view = view_of<kv::View>(value_array);
  writing(self, [&] { self.cache.append(key_view, value_view, row); });
}

nb::object read_back(SharedCache& self, std::size_t first, std::size_t row, nb::handle keys,
                     nb::handle values) {
  const BorrowGuard borrow(self.borrows, BorrowGuard::Kind::read);
  const kv::Format& format = self.cache.format();
  const std::size_t length = self.cache.offset(row);
  const kv::Shape shape = {length - std::min(first, length), format.heads, format.head_size};
  const nb::object key_output = output_for(keys, shape, format.source);
  const nb::object value_output = output_for(values, shape, format.source);
  const Array key_array(key_output, "keys", true);
  const Array value_array(value_output, "values", true);
  const auto key_view = view_of<kv::MutableView>(key_array);
  const auto value_view = view_of<kv::MutableView>(value_array);
  without_gil([&] { self.cache.read(first, key_view, value_view, row); });
  return nb::make_tuple(key_output, value_output);
}

nb::object attend_to(SharedCache& self, nb::handle queries, std::size_t row,
                     std::optional<float> scale, nb::handle out) {
  const Array query_array(queries, "queries");
  const auto view = view_of<kv::View>(query_array);
  nb::object output = output_for(out, view.shape, view.type);
  const Array output_array(output, "out", true);
  const kv::Queries work = {.cache = &self.cache,
                            .queries = view,
                            .output = view_of<kv::MutableView>(output_array),
                            .row = row,
                            .scale = scale};
  reading(self, [&] { kv::attend(work); });
  return output;
}

nb::object causal_mask_of(SharedCache& self, std::size_t queries) {
  const BorrowGuard borrow(self.borrows, BorrowGuard::Kind::read);
  const std::vector<std::uint8_t> mask = self.cache.causal_mask(queries);
  return nb::module_::import_("numpy")
      .attr("frombuffer")(nb::bytearray(mask.data(), mask.size()), "bool")
      .attr("reshape")(self.cache.rows(), queries, self.cache.offset());
}

SharedCache share(const std::unique_ptr<kv::Cache>& cache) {
  return {dynamic_cast<const kv::HostCache&>(*cache)};
}

SharedCache batch_of(const nb::iterable& caches) {
  const nb::list items{nb::handle(caches)};
  std::vector<BorrowGuard> guards;
  std::vector<const kv::Cache*> parts;
  for (const nb::handle each : items) {
    if (!nb::isinstance<SharedCache>(each)) {
      throw InputError(must_be("each of a batch", "a Cache", each));
    }
    auto& shared = nb::cast<SharedCache&>(each);
    guards.emplace_back(shared.borrows, BorrowGuard::Kind::read);
    parts.push_back(&shared.cache);
  }
  return share(kv::Cache::batch(parts));
}

nb::object save_cache(SharedCache& self) {
  std::ostringstream out;
  reading(self, [&] { self.cache.save(out); });
  return to_bytes(out.view());
}

void load_cache(SharedCache& self, const nb::bytes& saved) {
  std::istringstream in(std::string(saved.c_str(), saved.size()));
  writing(self, [&] {
    kv::HostCache loaded(self.cache.format());
    loaded.load(in);
    if (in.peek() != std::istringstream::traits_type::eof()) {
      throw InputError("the saved cache is followed by other data");
    }
    self.cache = std::move(loaded);
  });
}

}  // namespace

void bind_cache(nb::module_& module) {
  nb::class_<SharedCache>(module, "Cache")
      .def("__init__", make_cache, nb::arg("heads"), nb::arg("head_size"), nb::kw_only(),
           nb::arg("type") = "f32", nb::arg("source") = "f32",
           nb::arg("group") = kv::Format().group, nb::arg("rotate") = false, none_arg("context"),
           nb::arg("window") = 0, nb::arg("rollback") = kv::Format().rollback)
      .def_prop_ro(
          "rows",
          [](SharedCache& self) { return reading(self, [&] { return self.cache.rows(); }); })
      .def(
          "offset",
          [](SharedCache& self, std::optional<std::size_t> row) {
            return reading(self,
                           [&] { return row ? self.cache.offset(*row) : self.cache.offset(); });
          },
          none_arg("row"))
      .def(
          "first_stored",
          [](SharedCache& self, std::size_t row) {
            return reading(self, [&] { return self.cache.first_stored(row); });
          },
          nb::arg("row") = 0)
      .def(
          "shortest_trim",
          [](SharedCache& self, std::size_t row) {
            return reading(self, [&] { return self.cache.shortest_trim(row); });
          },
          nb::arg("row") = 0)
      .def("append", append_tokens, nb::arg("keys"), nb::arg("values"), nb::kw_only(),
           nb::arg("row") = 0)
      .def("read", read_back, nb::arg("first") = 0, nb::kw_only(), nb::arg("row") = 0,
           none_arg("keys"), none_arg("values"))
      .def("attend", attend_to, nb::arg("queries"), nb::kw_only(), nb::arg("row") = 0,
           none_arg("scale"), none_arg("out"))
      .def("causal_mask", causal_mask_of, nb::arg("queries"))
      .def(
          "trim",
          [](SharedCache& self, std::size_t length, std::size_t row) {
            writing(self, [&] { self.cache.trim(length, row); });
          },
          nb::arg("length"), nb::kw_only(), nb::arg("row") = 0)
      .def("fork",
           [](SharedCache& self) { return reading(self, [&] { return SharedCache{self.cache}; }); })
      .def("split",
           [](SharedCache& self) {
             return to_list(reading(self, [&] { return self.cache.split(); }), share);
           })
      .def_static("batch", batch_of, nb::arg("caches"))
      .def("save", save_cache)
      .def("load", load_cache, nb::arg("saved"));
}

}  // namespace nextok::python
