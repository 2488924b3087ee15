#pragma once

#include <chrono>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>

namespace nextok::cli {

// What a batch says on standard error: a bar on a terminal, the first few errors and warnings, and
// a closing line. The output has every error and warning.
class BatchProgress {
 public:
  // The size of the input, or 0 if it is not known.
  explicit BatchProgress(std::size_t total_bytes) : total_bytes_(total_bytes) {}

  // `end` is how far into the input the request's line reaches.
  void count_kept(std::size_t end, bool has_failed);
  void count_reply(std::size_t end, std::size_t tokens);
  void count_error(std::size_t end, std::size_t line, std::string_view message);
  void warn(std::size_t line, const std::string& warning);

  // Draws the bar, unless it has just been drawn.
  void show();

  [[nodiscard]] std::size_t failed() const { return failed_; }
  [[nodiscard]] std::string summary() const;

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t total_bytes_;
  std::size_t done_bytes_ = 0;
  std::size_t done_ = 0;
  std::size_t kept_ = 0;  // Of those, from an earlier run.
  std::size_t failed_ = 0;
  std::size_t tokens_ = 0;
  std::size_t logged_errors_ = 0;
  std::set<std::string> logged_warnings_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_;
};

}  // namespace nextok::cli
