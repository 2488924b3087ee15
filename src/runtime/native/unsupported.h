#pragma once

#include <string>

#include "nextok/error.h"

namespace nextok::runtime::native {

// Something that the native runtime does not compute, though llama.cpp may.
class Unsupported : public InputError {
 public:
  explicit Unsupported(const std::string& what)
      : InputError("the native runtime does not support " + what) {}
};

}  // namespace nextok::runtime::native
