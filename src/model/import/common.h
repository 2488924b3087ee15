#pragma once

#include <string>

#include "json/file.h"
#include "nextok/error.h"

namespace nextok::model {

using json::excerpt;
using json::Json;
using json::member;

// For a sound checkpoint with a feature that an import cannot map exactly.
[[noreturn]] inline void refuse_import(const std::string& feature) {
  throw InputError("cannot import " + feature + "; use a GGUF of this model instead");
}

}  // namespace nextok::model
