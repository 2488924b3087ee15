#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "nextok/decode/constraint.h"
#include "nextok/decode/vocabulary.h"

// nextok/_native.pyi has the types and the documentation of all that these add.
namespace nextok::python {

// An argument that is None by default.
inline auto none_arg(const char* name) { return nanobind::arg(name) = nanobind::none(); }

// Each is None, or the texts that open and close the region.
RegionMarkers read_markers(nanobind::handle reasoning, nanobind::handle tool_call);

// What a Matcher gives a loop. The loops need not know that class, which a core build lacks.
struct SharedConstraint {
  std::shared_ptr<Constraint> constraint;
};

void bind_sampler(nanobind::module_& module);
void bind_vocabulary(nanobind::module_& module);
void bind_loops(nanobind::module_& module);
void bind_cache(nanobind::module_& module);
void bind_tokenizer(nanobind::module_& module);
void bind_grammar(nanobind::module_& module);
void bind_engine(nanobind::module_& module);

}  // namespace nextok::python
