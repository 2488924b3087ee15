#include "cli/batch/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>

#include "cli/terminal/console.h"
#include "cli/terminal/escape.h"
#include "nextok/json/text.h"

namespace nextok::cli {
namespace {

bool is_same_regular_file(int left, int right) {
  struct stat one = {};
  struct stat other = {};
  return fstat(left, &one) == 0 && fstat(right, &other) == 0 && S_ISREG(one.st_mode) &&
         one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace

BatchOutput::BatchOutput(const std::optional<std::string>& path, const BatchInput& input)
    : path_(path.value_or("-")) {
  if (path_ == "-") {
    // The replies would be read as more requests, for ever.
    if (is_same_regular_file(STDOUT_FILENO, input.descriptor())) {
      throw InputError("standard output is the file of requests");
    }
    return;
  }
  descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    refuse(std::generic_category().message(errno));
  }
  try {
    open_file(input);
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

BatchOutput::~BatchOutput() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

void BatchOutput::open_file(const BatchInput& input) {
  struct stat status = {};
  is_regular_ = fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
  if (!is_regular_) {
    return;
  }
  if (is_same_regular_file(descriptor_, input.descriptor())) {
    refuse("it is the file of requests");
  }
  if (is_same_regular_file(descriptor_, STDERR_FILENO)) {
    refuse("standard error goes there too");
  }
  // A file system that has no locks gives another error, and is used without one.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    refuse("another run is writing it");
  }
  earlier_.open(path_, std::ios::binary);
  if (!earlier_) {
    refuse(std::generic_category().message(errno));
  }
}

bool BatchOutput::has_earlier_lines() {
  if (earlier_.is_open() && earlier_.peek() == std::ifstream::traits_type::eof()) {
    if (earlier_.bad()) {
      refuse("it cannot be read");
    }
    earlier_.close();
  }
  return earlier_.is_open();
}

BatchOutput::Found BatchOutput::skip_line(std::string_view head) {
  // The head is read first, since some other file may have no line end for gigabytes.
  std::string line(head.size(), '\0');
  line.resize(static_cast<std::size_t>(earlier_.read(line.data(), std::ssize(line)).gcount()));
  if (!head.starts_with(line)) {
    refuse(fmt::format(
        "its line {0} does not answer request {0} with this model and these flags; name another "
        "file, or delete this one to start again",
        kept_lines_ + 1));
  }
  std::string rest;
  std::getline(earlier_, rest);
  if (earlier_.bad()) {
    refuse("it cannot be read");
  }
  if (earlier_.eof()) {
    earlier_.close();
    if (ftruncate(descriptor_, static_cast<off_t>(kept_bytes_)) != 0) {
      fail_to_write();
    }
    return Found::nothing;
  }
  line += rest;
  const json::Json kept = json::Json::parse(line, nullptr, false);
  if (kept.is_discarded()) {
    refuse(fmt::format("its line {} is damaged; delete the lines from there on, and run again",
                       kept_lines_ + 1));
  }
  ++kept_lines_;
  kept_bytes_ += line.size() + 1;
  return kept.contains("error") ? Found::error : Found::reply;
}

void BatchOutput::refuse(std::string_view cause) const {
  throw InputError(fmt::format("--output cannot use {}: {}", path_, cause));
}

void BatchOutput::write(std::string_view line) {
  if (descriptor_ < 0) {
    if (isatty(STDOUT_FILENO) != 0) {
      show_status("");
    }
    print(line);
    return;
  }
  const std::string bytes =
      !is_regular_ && isatty(descriptor_) != 0 ? escape_controls(line, "\n") : std::string(line);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
    if (written < 0) {
      fail_to_write();
    }
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
}

// A network file system may report a full disk only now.
void BatchOutput::finish() const {
  if (is_regular_ && fsync(descriptor_) != 0) {
    fail_to_write();
  }
}

void BatchOutput::fail_to_write() const {
  throw Error(fmt::format("cannot write {}: {}", path_, std::generic_category().message(errno)));
}

}  // namespace nextok::cli
