#include "model/file_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

namespace nextok::model {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
constexpr mode_t kSharedMode = 0666;  // The umask decides who shares a cache.

[[noreturn]] void fail(const std::filesystem::path& path, int code) {
  throw Error(
      fmt::format("cannot lock {}: {}", path.string(), std::generic_category().message(code)));
}

// Some holders delete the file as they release it, and a lock on a deleted file excludes nobody.
bool still_named(int descriptor, const std::filesystem::path& path) {
  struct stat held = {};
  struct stat named = {};
  return fstat(descriptor, &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

// The locked descriptor, or -1 while another holds the lock.
int try_lock(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kSharedMode);
  if (descriptor < 0) {
    fail(path, errno);
  }
  const int code = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
  if (code == 0 && still_named(descriptor, path)) {
    return descriptor;
  }
  close(descriptor);
  if (code != 0 && code != EWOULDBLOCK && code != EINTR) {
    fail(path, code);
  }
  return -1;
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path, const Reporter& reporter) {
  std::error_code error;
  if (path.has_parent_path()) {
    std::filesystem::create_directories(path.parent_path(), error);
  }
  if (error) {
    fail(path, error.value());
  }
  descriptor_ = try_lock(path);
  if (descriptor_ < 0) {
    reporter.announce_wait(fmt::format("waiting for another process to release {}", path.string()));
  }
  while (descriptor_ < 0) {
    if (reporter.cancelled()) {
      throw Cancelled();
    }
    std::this_thread::sleep_for(kPollInterval);
    descriptor_ = try_lock(path);
  }
}

FileLock::~FileLock() { close(descriptor_); }

}  // namespace nextok::model
