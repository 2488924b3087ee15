#include "cli/batch/input.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/text_encoding.h"
#include "cli/files/text_input.h"
#include "cli/terminal/console.h"

namespace nextok::cli {
namespace {

constexpr std::size_t kLongestMark = 4;

[[noreturn]] void refuse_batch_input(const std::string& name, int error) {
  throw InputError(fmt::format("cannot read {}: {}", name, std::generic_category().message(error)));
}

}  // namespace

BatchInput::BatchInput(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status = {};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) {
    refuse_batch_input(name_, errno);
  }
  if (S_ISDIR(status.st_mode)) {
    close(descriptor_);
    refuse_batch_input(name_, EISDIR);
  }
  size_ = S_ISREG(status.st_mode) ? static_cast<std::size_t>(status.st_size) : 0;
}

BatchInput::~BatchInput() { close(descriptor_); }

std::optional<BatchLine> BatchInput::next(std::chrono::milliseconds wait) {
  while (!has_ended()) {
    throw_if_interrupted();
    if (line_feed_.empty() && (bytes_.size() >= kLongestMark || is_at_end_)) {
      find_encoding();
    }
    if (std::optional<BatchLine> line = line_feed_.empty() ? std::nullopt : cut_line()) {
      if (line->error || !line->text.empty()) {
        return line;
      }
    } else if (!read_more(wait)) {
      break;
    }
  }
  return std::nullopt;
}

bool BatchInput::read_more(std::chrono::milliseconds wait) {
  pollfd input{.fd = descriptor_, .events = POLLIN};
  if (poll(&input, 1, static_cast<int>(wait.count())) <= 0) {
    return false;
  }
  std::array<char, 16384> block{};
  const ssize_t count = read(descriptor_, block.data(), block.size());
  if (count < 0) {
    refuse_batch_input(name_, errno);
  }
  bytes_.append(block.data(), static_cast<std::size_t>(count));
  is_at_end_ = count == 0;
  return true;
}

// Lines are cut before they are decoded, so that a broken one spoils no other. A mark is one code
// unit, whose low byte is 0xFF, and so shows how a line end is written.
void BatchInput::find_encoding() {
  using namespace std::string_view_literals;
  for (const auto mark : {"\xFF\xFE\0\0"sv, "\0\0\xFE\xFF"sv, "\xFF\xFE"sv, "\xFE\xFF"sv}) {
    if (mark_.empty() && bytes_.starts_with(mark)) {
      mark_ = mark;
    }
  }
  if (mark_.empty() && bytes_.find('\0') < 2) {
    base::decode_text(bytes_, name_);  // It refuses UTF-16 with no mark.
  }
  const auto unit_of = [this](char character) {
    std::string unit(std::max<std::size_t>(1, mark_.size()), '\0');
    unit[mark_.empty() ? 0 : mark_.find('\xFF')] = character;
    return unit;
  };
  line_feed_ = unit_of('\n');
  carriage_return_ = unit_of('\r');
}

// The next line, blank or not, if all of it has been read.
std::optional<BatchLine> BatchInput::cut_line() {
  const std::size_t width = line_feed_.size();
  std::string_view unit;
  for (; searched_ + width <= bytes_.size(); searched_ += width) {
    unit = std::string_view(bytes_).substr(searched_, width);
    if (unit == line_feed_ || unit == carriage_return_) {
      break;
    }
  }
  const bool has_line_end = searched_ + width <= bytes_.size();
  is_too_long_ = is_too_long_ || searched_ > kMaxTextBytes;
  if (!has_line_end && !is_at_end_) {
    if (is_too_long_) {
      offset_ += searched_;
      bytes_.erase(0, std::exchange(searched_, 0));
    }
    return std::nullopt;
  }
  const std::size_t size = has_line_end ? searched_ : bytes_.size();
  const std::size_t used = std::min(bytes_.size(), size + width);
  BatchLine line = {.number = number_, .end = offset_ += used};
  number_ += follows_return_ && size == 0 && unit == line_feed_ ? 0U : 1U;
  follows_return_ = unit == carriage_return_;
  try {
    check_size(std::exchange(is_too_long_, false) ? SIZE_MAX : size, "the line");
    line.text = base::decode_text(bytes_.substr(0, size), "the line", mark_).text;
    line.text.erase(line.text.find_last_not_of(" \t") + 1);
    line.text.erase(0, line.text.find_first_not_of(" \t"));
  } catch (const InputError&) {
    line.error = std::current_exception();
  }
  bytes_.erase(0, used);
  searched_ = 0;
  return line;
}

}  // namespace nextok::cli
