#include <nanobind/stl/optional.h>

#include "bindings/python/module.h"
#include "bindings/python/values.h"
#include "nextok/engine/engine.h"

// What nextok/tokenizer.py stands on.
namespace nextok::python {
namespace {

void load_into(Tokenizer* self, const nb::bytes& path) {
  const std::string name(path.c_str(), path.size());
  new (self) Tokenizer(without_gil([&] { return load_tokenizer(name); }));
}

nb::object encode_text(const Tokenizer& self, nb::handle text, bool add_special,
                       bool parse_special) {
  const std::string bytes = read_text(text, "text");
  return to_list(without_gil([&] { return self.encode(bytes, {add_special, parse_special}); }));
}

nb::object decode_ids(const Tokenizer& self, nb::handle ids) {
  const std::vector<Token> tokens = read_tokens(ids, "ids");
  return to_str(without_gil([&] { return self.decode(tokens); }));
}

Vocabulary vocabulary_with(const Tokenizer& self, nb::handle reasoning, nb::handle tool_call) {
  const RegionMarkers markers = read_markers(reasoning, tool_call);
  return without_gil([&] { return self.vocabulary(markers); });
}

}  // namespace

void bind_tokenizer(nb::module_& module) {
  module.def("has_llama_cpp", has_llama_cpp);
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def("__init__", load_into)
      .def("__len__", &Tokenizer::size)
      .def("encode", encode_text, nb::arg("text").none(), nb::arg("add_special"),
           nb::arg("parse_special"))
      .def("decode", decode_ids, nb::arg("ids").none())
      .def("bos", &Tokenizer::bos)
      .def("eos", &Tokenizer::eos)
      .def("vocabulary", vocabulary_with, none_arg("reasoning"), none_arg("tool_call"));
}

}  // namespace nextok::python
