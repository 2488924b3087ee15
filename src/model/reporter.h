#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "nextok/error.h"

namespace nextok::model {

// Callbacks for the progress and warnings of slow work, since a library never prints. Every member
// is optional.
struct Reporter {
  // `task` is such as "downloading model.safetensors". Amounts are bytes; a total of 0 is unknown.
  std::function<void(std::string_view task, std::uint64_t done, std::uint64_t total)> on_progress;
  std::function<void(std::string_view message)> on_warning;
  const std::atomic<bool>* cancel = nullptr;
  // Takes a warning that announces a wait, for a caller that would show the others only afterwards.
  std::function<void(std::string_view message)> on_wait = {};

  [[nodiscard]] bool cancelled() const { return cancel != nullptr && cancel->load(); }

  // Also the point at which cancellation takes effect.
  void progress(std::string_view task, std::uint64_t done, std::uint64_t total) const {
    if (cancelled()) {
      throw Cancelled();
    }
    if (on_progress) {
      on_progress(task, done, total);
    }
  }

  void warn(std::string_view message) const {
    if (on_warning) {
      on_warning(message);
    }
  }

  void announce_wait(std::string_view message) const {
    if (on_wait) {
      on_wait(message);
    } else {
      warn(message);
    }
  }
};

}  // namespace nextok::model
