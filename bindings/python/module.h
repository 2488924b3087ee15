#pragma once

#include <nanobind/nanobind.h>

#include "nextok/decode/vocabulary.h"

// nextok/_native.pyi has the types and the documentation of all that these add.
namespace nextok::python {

// An argument that is None by default.
inline auto none_arg(const char* name) { return nanobind::arg(name) = nanobind::none(); }

// Each is None, or the texts that open and close the region.
RegionMarkers read_markers(nanobind::handle reasoning, nanobind::handle tool_call);

void bind_sampler(nanobind::module_& module);
void bind_vocabulary(nanobind::module_& module);
void bind_loops(nanobind::module_& module);
void bind_cache(nanobind::module_& module);
void bind_tokenizer(nanobind::module_& module);
void bind_engine(nanobind::module_& module);

}  // namespace nextok::python
