#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nextok::cli {

// A text file, or standard input for "-", as UTF-8 with no byte order mark and with LF line ends.
// It may be UTF-8, UTF-16 or UTF-32. `role` says what the file is in errors. Bytes that are not
// UTF-8 are passed on, so that the caller can refuse one line or the whole.
std::string read_text(const std::string& path, std::string_view role);

// The lines of standard input as they come, with no line ends.
class InputLines {
 public:
  // Nothing at the end of the input. Throws Cancelled at Ctrl-C.
  std::optional<std::string> next();

 private:
  std::string pending_;
  bool ended_ = false;
};

// Throws InputError that names the first byte that is NUL or not UTF-8, and its line.
void check_utf8(std::string_view text, std::string_view role);

}  // namespace nextok::cli
