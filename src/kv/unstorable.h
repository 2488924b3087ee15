#pragma once

#include "nextok/error.h"

namespace nextok::kv {

// A key or a value is NaN, or too large for the cache's type. It has its own class so that a server
// can blame the model, not the request.
class Unstorable : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace nextok::kv
