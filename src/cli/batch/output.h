#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "cli/batch/input.h"

namespace nextok::cli {

// Where a batch's lines go: standard output, or the end of a file that an earlier run may have
// begun. Nothing in a file changes until all of it is known to come from the same batch.
class BatchOutput {
 public:
  enum class Found : std::uint8_t { reply, error, nothing };

  // Throws InputError for a file that cannot be written, is the input, or is in use by another run.
  BatchOutput(const std::optional<std::string>& path, const BatchInput& input);
  BatchOutput(const BatchOutput&) = delete;
  BatchOutput& operator=(const BatchOutput&) = delete;
  ~BatchOutput();

  // Whether the file has more from an earlier run.
  [[nodiscard]] bool has_earlier_lines();

  // Reads the next of those lines, which must start with `head`. If a kill has cut it short, it is
  // removed, and the result is `nothing`. Throws InputError for a line of another batch.
  Found skip_line(std::string_view head);

  [[noreturn]] void refuse(std::string_view cause) const;

  // Both throw Error. A line reaches the system at once, so a kill cannot lose it.
  void write(std::string_view line);
  void finish() const;

 private:
  void open_file(const BatchInput& input);
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  int descriptor_ = -1;  // Or there is only standard output.
  bool is_regular_ = false;
  std::ifstream earlier_;
  std::size_t kept_lines_ = 0;
  std::size_t kept_bytes_ = 0;
};

}  // namespace nextok::cli
