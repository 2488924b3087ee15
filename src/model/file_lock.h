#pragma once

#include <filesystem>

#include "model/reporter.h"

namespace nextok::model {

// An exclusive flock on a file, the kind that Python's `filelock` takes. The system releases it
// however the process ends, so a lock is never stale.
class FileLock {
 public:
  // Creates the file and its folders. While another holds the lock, warns once and waits; the
  // reporter can cancel the wait.
  FileLock(const std::filesystem::path& path, const Reporter& reporter);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_ = -1;
};

}  // namespace nextok::model
