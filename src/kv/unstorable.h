#pragma once

#include "nextok/error.h"

namespace nextok::kv {

// A key or a value is NaN, or beyond its format. Where a model made it, that is the model's fault.
class Unstorable : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace nextok::kv
