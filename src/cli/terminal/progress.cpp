#include "cli/terminal/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

#include "cli/terminal/console.h"

namespace nextok::cli {
namespace {

std::string format_size(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) {
    return fmt::format("{:.2f} GB", size / 1e9);
  }
  return size >= 1e6 ? fmt::format("{:.0f} MB", size / 1e6) : fmt::format("{:.1f} kB", size / 1e3);
}

class Progress {
 public:
  void operator()(std::string_view task, std::uint64_t done, std::uint64_t total) {
    // An unknown total counts as 1 GB, just to pace the updates.
    const std::uint64_t steps = on_terminal_ ? 1000 : 10;
    const std::uint64_t step = done * steps / (total != 0 ? total : 1'000'000'000);
    if (task == task_ && step == step_) {
      return;
    }
    task_ = task;
    step_ = step;
    const std::uint64_t percent = total != 0 ? std::min(done, total) * 100 / total : 0;
    const std::string figures =
        total != 0 ? fmt::format("{}% of {}", percent, format_size(total)) : format_size(done);
    if (!on_terminal_ || percent == 100) {
      log(fmt::format("{}: {}", task, figures));
    } else {
      show_status(fmt::format("[{:<20}] {}, {}", std::string(percent / 5, '#'), figures, task));
    }
  }

 private:
  bool on_terminal_ = has_status_line();
  std::string task_;
  std::optional<std::uint64_t> step_;
};

}  // namespace

ProgressCallback console_progress() { return Progress(); }

}  // namespace nextok::cli
