#pragma once

#include <atomic>
#include <cstddef>
#include <limits>

#include "nextok/decode/settings.h"
#include "nextok/error.h"

namespace nextok::decoding {

inline std::size_t budget_of(const DecodeSettings& settings) {
  return settings.max_tokens < 0 ? std::numeric_limits<std::size_t>::max()
                                 : static_cast<std::size_t>(settings.max_tokens);
}

inline void check_cancel(const std::atomic<bool>* cancel) {
  if (cancel != nullptr && cancel->load()) {
    throw Cancelled();
  }
}

}  // namespace nextok::decoding
