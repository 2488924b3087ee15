#include "cli/batch/progress.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/terminal/console.h"

namespace nextok::cli {
namespace {

constexpr std::size_t kMaxLoggedLines = 10;  // Of errors, and of warnings.
constexpr std::chrono::milliseconds kRedrawPeriod(100);

}  // namespace

void BatchProgress::count_kept(std::size_t end, bool has_failed) {
  count_reply(end, 0);
  ++kept_;
  failed_ += has_failed ? 1 : 0;
  start_ = Clock::now();
}

void BatchProgress::count_reply(std::size_t end, std::size_t tokens) {
  done_bytes_ = end;
  ++done_;
  tokens_ += tokens;
}

void BatchProgress::count_error(std::size_t end, std::size_t line, std::string_view message) {
  count_reply(end, 0);
  ++failed_;
  if (++logged_errors_ <= kMaxLoggedLines) {
    log(fmt::format("line {} failed: {}", line, message));
  }
}

void BatchProgress::warn(std::size_t line, const std::string& warning) {
  if (logged_warnings_.size() < kMaxLoggedLines && logged_warnings_.insert(warning).second) {
    cli::warn(fmt::format("line {}: {}", line, warning));
  }
}

void BatchProgress::show() {
  if (Clock::now() - shown_ < kRedrawPeriod) {
    return;
  }
  shown_ = Clock::now();
  if (total_bytes_ == 0) {
    show_status(summary());
    return;
  }
  const std::size_t percent = std::min(done_bytes_, total_bytes_) * 100 / total_bytes_;
  show_progress_bar(percent, fmt::format("{}%, {}", percent, summary()));
}

std::string BatchProgress::summary() const {
  const std::chrono::duration<double> time = Clock::now() - start_;
  return fmt::format("{} answered{}{} | {} tokens, {:.1f} tokens/s", done_,
                     failed_ != 0 ? fmt::format(", {} with an error", failed_) : "",
                     kept_ != 0 ? fmt::format(", {} by an earlier run", kept_) : "", tokens_,
                     tokens_ != 0 ? static_cast<double>(tokens_) / time.count() : 0.0);
}

}  // namespace nextok::cli
