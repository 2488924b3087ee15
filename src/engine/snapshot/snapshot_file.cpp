#include "engine/snapshot/snapshot_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "nextok/error.h"

namespace nextok::engine {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

void check_call(bool has_worked) {
  if (!has_worked) {
    throw std::system_error(errno, std::generic_category());
  }
}

void write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    check_call(written >= 0 || errno == EINTR);
    bytes = bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

constexpr std::string_view kTemporaryPrefix = ".nextok-draft-";

// Removes the temporary files of writers that were killed. A live writer holds a lock on its file,
// which the kernel releases however the process ends.
void remove_abandoned_files(const std::filesystem::path& folder) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    if (!path.filename().string().starts_with(kTemporaryPrefix)) {
      continue;
    }
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) {
      continue;
    }
    if (flock(descriptor, LOCK_SH | LOCK_NB) == 0) {
      unlink(path.c_str());
    }
    close(descriptor);
  }
}

// Returns the descriptor of a new, locked temporary file and sets `name`, or returns -1.
int open_temporary(const std::filesystem::path& folder, std::string& name) {
  for (;;) {
    name = (folder / kTemporaryPrefix).string() + "XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) {
      return descriptor;
    }
    // A failure is harmless: without locks, remove_abandoned_files() removes nothing.
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
    }
    // Another writer may have removed it before it was locked.
    if (access(name.c_str(), F_OK) == 0 || errno != ENOENT) {
      return descriptor;
    }
    close(descriptor);
  }
}

}  // namespace

base::MappedFile read_snapshot_file(const std::filesystem::path& path,
                                    const SnapshotOrigin& origin) {
  const base::File file(path, "it");
  std::vector<std::byte> header(std::min(file.size(), kSnapshotHeaderSize));
  file.read(0, header);
  check_snapshot_header(header, file.size(), origin);
  // A mapping of the file itself could change after its checksum is verified, or raise SIGBUS.
  return base::MappedFile::copy_of(file);
}

void write_atomically(const std::filesystem::path& path, const base::ByteStream& bytes) {
  const auto failure = [&](std::string_view cause) {
    return fmt::format("cannot write {}: {}", path.string(), cause);
  };
  struct stat status = {};
  const bool exists = stat(path.c_str(), &status) == 0;
  // A link that the kernel will not follow, such as another user's in /tmp, is not followed here.
  if (!exists && errno != ENOENT) {
    throw InputError(failure(last_error()));
  }
  // The rename would put a file in place of a device or a pipe.
  if (exists && !S_ISREG(status.st_mode)) {
    throw InputError(failure("it is not a regular file"));
  }
  const std::filesystem::path target = base::link_target(path);
  const std::filesystem::path folder = target.has_parent_path() ? target.parent_path() : ".";
  remove_abandoned_files(folder);
  std::string temporary;
  const int descriptor = open_temporary(folder, temporary);
  if (descriptor < 0) {
    throw InputError(failure(last_error()));
  }
  const auto discard = [&] {
    unlink(temporary.c_str());
    close(descriptor);
  };
  try {
    bytes.write([&](std::span<const std::byte> piece) { write_all(descriptor, piece); });
    check_call(fsync(descriptor) == 0 && std::rename(temporary.c_str(), target.c_str()) == 0);
  } catch (const std::system_error& error) {
    discard();
    throw Error(failure(error.code().message()));
  } catch (...) {
    discard();
    throw;
  }
  close(descriptor);
}

}  // namespace nextok::engine
