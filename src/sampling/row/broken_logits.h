#pragma once

#include "nextok/error.h"

namespace nextok::sampling {

// A row holds NaN or +inf. That is the fault of the model, whatever the settings are.
class BrokenLogits : public LogitsError {
 public:
  using LogitsError::LogitsError;
};

}  // namespace nextok::sampling
