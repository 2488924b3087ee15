#include "bindings/python/module.h"

#include <exception>

#include "bindings/python/keywords.h"
#include "bindings/python/values.h"
#include "nextok/sampling/sampler.h"

namespace nextok::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = exception_for(error);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void bind(nb::module_& module) {
  // A library never prints, and what a daemon thread still holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("__version__") = NEXTOK_VERSION;
  module.def("simd_target", [] { return to_str(simd_target()); });
  bind_sampler(module);
  bind_vocabulary(module);
  bind_loops(module);
  bind_cache(module);
#ifdef NEXTOK_HAS_ENGINE
  bind_tokenizer(module);
  bind_grammar(module);
  bind_engine(module);
#endif
}

}  // namespace
}  // namespace nextok::python

NB_MODULE(_native, module) { nextok::python::bind(module); }  // NOLINT: nanobind's own code.
