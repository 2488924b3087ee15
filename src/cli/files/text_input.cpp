#include "cli/files/text_input.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <memory>
#include <system_error>
#include <utility>

#include "base/text_encoding.h"
#include "base/utf8.h"
#include "cli/terminal/console.h"

namespace nextok::cli {
namespace {

[[noreturn]] void refuse_read(const std::string& name) {
  throw InputError(fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
}

constexpr std::size_t kReadBlock = 65536;

// Waits for some bytes and appends them, or returns false at the end of the file. `on_idle` is
// called for each tenth of a second of the wait.
bool read_more(
    int file, const std::string& name, std::string& bytes,
    const std::function<void()>& on_idle = [] {}) {
  // The wait is short, since a Ctrl-C that comes just before it would not end it.
  pollfd input{.fd = file, .events = POLLIN};
  for (throw_if_interrupted(); poll(&input, 1, 100) <= 0; throw_if_interrupted()) {
    on_idle();
  }
  std::array<char, kReadBlock> block{};
  const ssize_t count = read(file, block.data(), block.size());
  if (count < 0) {
    refuse_read(name);
  }
  bytes.append(block.data(), static_cast<std::size_t>(count));
  return count != 0;
}

// Skips whole strides of a regular file, leaving at least two. Returns the bytes skipped.
std::size_t seek_strides(int file, std::size_t stride) {
  struct stat status = {};
  const off_t here = lseek(file, 0, SEEK_CUR);
  if (here < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < here) {
    return 0;
  }
  const std::size_t strides = static_cast<std::size_t>(status.st_size - here) / stride;
  const std::size_t bytes = strides > 2 ? (strides - 2) * stride : 0;
  return lseek(file, static_cast<off_t>(bytes), SEEK_CUR) < 0 ? 0 : bytes;
}

struct FileBytes {
  std::string bytes;
  std::size_t unread = 0;
  std::string start;  // The first bytes, which may be a byte order mark.
};

// With `keep_end`, the start is dropped in strides of half the limit, so that a file and a pipe
// with the same contents keep the same end.
FileBytes read_bytes(const std::string& path, const std::string& name, std::size_t max_bytes,
                     bool keep_end) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rb"));
  std::FILE* file = path == "-" ? stdin : opened.get();
  if (file == nullptr) {
    refuse_read(name);
  }
  // A program that was started with a pipe that nobody closes would otherwise seem to hang.
  const std::function<void()> announce = [&, tenths = 0]() mutable {
    if (++tenths == 20 && isatty(fileno(file)) == 0) {
      log(fmt::format("waiting for the end of {}{}", name,
                      path == "-" ? "; if it is to add no text, run with </dev/null" : ""));
    }
  };
  const std::size_t stride = max_bytes / 2;
  FileBytes read;
  while (read_more(fileno(file), name, read.bytes, announce)) {
    if (!keep_end) {
      check_size(read.bytes.size(), name, max_bytes);
      continue;
    }
    if (read.unread == 0) {
      read.start.assign(read.bytes, 0, 4);
    }
    // A seek leaves a gap in the buffer, but the two strides still to be read push it out.
    read.unread += seek_strides(fileno(file), stride);
    if (read.bytes.size() > max_bytes) {
      read.bytes.erase(0, stride);
      read.unread += stride;
    }
  }
  return read;
}

// Removes CRs before an LF. A lone CR is a line end only in a file that has no LF.
std::string with_lf_line_ends(std::string_view text) {
  const bool has_lf = text.find('\n') != std::string_view::npos;
  std::string out;
  for (const char byte : text) {
    while (byte == '\n' && out.ends_with('\r')) {
      out.pop_back();
    }
    out += byte == '\r' && !has_lf ? '\n' : byte;
  }
  return out;
}

TextEnd read_decoded(const std::string& path, std::string_view role, std::size_t max_bytes,
                     bool keep_end) {
  const std::string name = path == "-" ? "standard input" : fmt::format("{} {}", role, path);
  auto [bytes, unread, start] = read_bytes(path, name, max_bytes, keep_end);
  const auto [text, skipped] =
      base::decode_text(std::move(bytes), name, unread == 0 ? std::string_view() : start);
  return {.text = with_lf_line_ends(text), .unread_bytes = unread + skipped};
}

}  // namespace

std::string read_text(const std::string& path, std::string_view role, std::size_t max_bytes) {
  return read_decoded(path, role, max_bytes, false).text;
}

TextEnd read_text_end(const std::string& path, std::string_view role) {
  return read_decoded(path, role, kMaxTextBytes, true);
}

bool has_piped_text(std::span<const std::optional<std::string>> named_files) {
  struct stat input = {};
  if (fstat(STDIN_FILENO, &input) != 0 ||
      (!S_ISFIFO(input.st_mode) && !S_ISSOCK(input.st_mode) && !S_ISREG(input.st_mode))) {
    return false;
  }
  return std::ranges::none_of(named_files, [&](const std::optional<std::string>& path) {
    struct stat file = {};
    return path && (*path == "-" || (stat(path->c_str(), &file) == 0 &&
                                     file.st_dev == input.st_dev && file.st_ino == input.st_ino));
  });
}

std::optional<std::string> InputLines::next() {
  std::size_t end = pending_.find('\n');
  while (end == std::string::npos && !ended_) {
    const std::size_t searched = pending_.size();
    ended_ = !read_more(STDIN_FILENO, "standard input", pending_);
    end = pending_.find('\n', searched);
    check_size(std::min(end, pending_.size()), "a line of standard input");
  }
  if (pending_.empty()) {
    return std::nullopt;
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, line.size() + 1);
  line.erase(line.find_last_not_of('\r') + 1);
  constexpr std::string_view kUtf8Mark = "\uFEFF";
  return line.substr(line.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0);
}

void check_size(std::size_t size, std::string_view name, std::size_t max_bytes) {
  if (size > max_bytes) {
    throw InputError(fmt::format("{} is longer than the limit of {} MiB", name, max_bytes >> 20U));
  }
}

void check_utf8(std::string_view text, std::string_view role) {
  const std::size_t offset = std::min(base::valid_utf8_size(text), text.find('\0'));
  if (offset != text.size()) {
    throw InputError(fmt::format("{} is not UTF-8 text: line {} has the byte 0x{:02X}", role,
                                 std::ranges::count(text.substr(0, offset), '\n') + 1,
                                 static_cast<unsigned char>(text[offset])));
  }
}

}  // namespace nextok::cli
