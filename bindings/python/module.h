#pragma once

#include <nanobind/nanobind.h>

// nextok/_native.pyi has the types and the documentation of all that these add.
namespace nextok::python {

// An argument that is None by default.
inline auto none_arg(const char* name) { return nanobind::arg(name) = nanobind::none(); }

void bind_sampler(nanobind::module_& module);
void bind_vocabulary(nanobind::module_& module);
void bind_loops(nanobind::module_& module);
void bind_cache(nanobind::module_& module);
void bind_engine(nanobind::module_& module);

}  // namespace nextok::python
