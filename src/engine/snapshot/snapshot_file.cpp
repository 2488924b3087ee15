#include "engine/snapshot/snapshot_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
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

constexpr std::string_view kDraftPrefix = ".nextok-draft-";

// A writer holds a lock on its draft, and the kernel lets it go however the writer ends.
void remove_abandoned_drafts(const std::filesystem::path& folder) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    if (!path.filename().string().starts_with(kDraftPrefix)) {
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

// Returns the descriptor of a new, locked draft and sets `name`, or returns -1.
int open_draft(const std::filesystem::path& folder, std::string& name) {
  for (;;) {
    name = (folder / kDraftPrefix).string() + "XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) {
      return descriptor;
    }
    // Where the file system has no locks, nobody gets the one that removing a draft needs either.
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
    }
    // Another writer may have removed it before it was locked.
    if (access(name.c_str(), F_OK) == 0 || errno != ENOENT) {
      return descriptor;
    }
    close(descriptor);
  }
}

// The file's own pages, if it is certain not to change while they are mapped. A read lease makes
// whoever opens it for writing wait until they are unmapped, and binds this machine alone.
std::optional<Pages> map_unchanging([[maybe_unused]] const OpenFile& file) {
#if defined(__linux__) && defined(MADV_POPULATE_READ)
  constexpr auto kLocal = std::to_array<std::uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC});
  const int descriptor = file.descriptor();
  struct statfs system = {};
  // The holder hears of a writer by a signal. SIGURG is ignored by default, and SIGIO would kill.
  if (fstatfs(descriptor, &system) != 0 ||
      std::ranges::count(kLocal, static_cast<std::uint32_t>(system.f_type)) == 0 ||
      fcntl(descriptor, F_SETSIG, SIGURG) != 0 || fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0) {
    return std::nullopt;
  }
  fcntl(descriptor, F_SETOWN, 0);
  // This reports a page that cannot be read, where touching it would raise SIGBUS.
  if (Pages pages(file); madvise(pages.bytes().data(), file.size(), MADV_POPULATE_READ) == 0) {
    return pages;
  }
#endif
  return std::nullopt;
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
OpenFile::OpenFile(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    throw InputError(last_error());
  }
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    throw InputError("it is not a regular file");
  }
  size_ = static_cast<std::size_t>(status.st_size);
}

OpenFile::~OpenFile() { close(descriptor_); }

void OpenFile::read(std::size_t offset, std::span<std::byte> into) const {
  for (std::size_t done = 0; done < into.size();) {
    const ssize_t count =
        pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (count == 0 || errno != EINTR) {
      throw InputError(count == 0 ? "a file was cut short while it was read" : last_error());
    }
  }
}

Pages::Pages(std::size_t size, int protection, int flags, int descriptor) {
  void* const start = mmap(nullptr, size, protection, flags, descriptor, 0);
  if (start == MAP_FAILED) {
    throw std::bad_alloc();
  }
  start_ = {static_cast<std::byte*>(start), Unmap{size}};
}

Pages::Pages(std::size_t size)
    : Pages(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1) {
#ifdef MADV_HUGEPAGE
  // Faults on small pages would take longer than the read that fills them.
  madvise(start_.get(), size, MADV_HUGEPAGE);
#endif
}

Pages::Pages(const OpenFile& file) : Pages(file.size(), PROT_READ, MAP_SHARED, file.descriptor()) {}

void Pages::Unmap::operator()(std::byte* start) const { munmap(start, size); }

Pages read_snapshot_file(const std::filesystem::path& path, const SnapshotOrigin& origin) {
  const OpenFile file(path);
  std::vector<std::byte> header(std::min(file.size(), kSnapshotHeaderSize));
  file.read(0, header);
  check_snapshot_header(header, file.size(), origin);
  if (std::optional<Pages> pages = map_unchanging(file)) {
    return std::move(*pages);
  }
  // A copy, since the file could change between its checksum and its use.
  Pages pages(file.size());
  file.read(0, pages.bytes());
  return pages;
}

std::filesystem::path link_target(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;  // As in Linux. Links may form a loop.
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, no_link);
    if (no_link) {
      break;
    }
    path = path.parent_path() / target;
  }
  return path;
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
  const std::filesystem::path target = link_target(path);
  const std::filesystem::path folder = target.has_parent_path() ? target.parent_path() : ".";
  remove_abandoned_drafts(folder);
  std::string draft;
  const int descriptor = open_draft(folder, draft);
  if (descriptor < 0) {
    throw InputError(failure(last_error()));
  }
  const auto discard = [&] {
    unlink(draft.c_str());
    close(descriptor);
  };
  try {
    bytes.write([&](std::span<const std::byte> piece) { write_all(descriptor, piece); });
    check_call(fsync(descriptor) == 0 && std::rename(draft.c_str(), target.c_str()) == 0);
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
