#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace nextok::cli {

// Several times the text of a million tokens.
inline constexpr std::size_t kMaxTextBytes = std::size_t{16} << 20U;

// A text file, or standard input for "-", as UTF-8 with no byte order mark and with LF line ends.
// UTF-16 and UTF-32 need such a mark. `role` says what the file is in errors. Bytes that are not
// UTF-8 are passed on, so that the caller can refuse one line or the whole. A file of more than
// `max_bytes` is refused without being read to its end.
std::string read_text(const std::string& path, std::string_view role,
                      std::size_t max_bytes = kMaxTextBytes);

struct TextEnd {
  std::string text;
  std::size_t unread_bytes = 0;
};

// As read_text(), but of a longer file it keeps the end: at least half of kMaxTextBytes.
TextEnd read_text_end(const std::string& path, std::string_view role);

// Whether standard input is a pipe, a socket or a file, and none of those that flags name.
bool has_piped_text(std::span<const std::optional<std::string>> named_files);

// The lines of standard input as they come, with no line ends.
class InputLines {
 public:
  // Nothing at the end of the input. Throws Cancelled at Ctrl-C, and InputError for a line of more
  // than kMaxTextBytes.
  std::optional<std::string> next();

 private:
  std::string pending_;
  bool ended_ = false;
};

// Throws InputError if `size` is more than `max_bytes`.
void check_size(std::size_t size, std::string_view name, std::size_t max_bytes = kMaxTextBytes);

// Throws InputError that names the first byte that is NUL or not UTF-8, and its line.
void check_utf8(std::string_view text, std::string_view role);

}  // namespace nextok::cli
