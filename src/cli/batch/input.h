#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>

namespace nextok::cli {

struct BatchLine {
  std::size_t number = 0;         // From 1, blank lines included.
  std::size_t end = 0;            // The bytes of the file through this line.
  std::string text = {};          // UTF-8, with no byte order mark and no white space around it.
  std::exception_ptr error = {};  // An InputError, if it is too long or not text.
};

// The lines of a file that are not blank, encoded as for read_text(). It holds one at a time.
class BatchInput {
 public:
  // "-" is standard input. Throws InputError.
  explicit BatchInput(const std::string& path);
  BatchInput(const BatchInput&) = delete;
  BatchInput& operator=(const BatchInput&) = delete;
  ~BatchInput();

  // Nothing at the end, or if a pipe stays silent for `wait`. Throws InputError, and Cancelled.
  std::optional<BatchLine> next(std::chrono::milliseconds wait);

  [[nodiscard]] bool has_ended() const { return is_at_end_ && bytes_.empty() && !is_too_long_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  // In bytes, or 0 for a pipe.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  bool read_more(std::chrono::milliseconds wait);
  void find_encoding();
  std::optional<BatchLine> cut_line();

  std::string name_;
  int descriptor_;
  std::size_t size_ = 0;
  bool is_at_end_ = false;

  // Empty until the first bytes are there.
  std::string line_feed_;
  std::string carriage_return_;
  std::string mark_;  // Stays empty for UTF-8.

  std::string bytes_;         // From the start of the next line.
  std::size_t searched_ = 0;  // So many of them hold no line end.
  std::size_t offset_ = 0;    // Where they start in the file.
  std::size_t number_ = 1;
  bool follows_return_ = false;
  bool is_too_long_ = false;  // The start of this line has been dropped.
};

}  // namespace nextok::cli
