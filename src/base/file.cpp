#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <new>
#include <system_error>
#include <utility>

#include "nextok/error.h"

namespace nextok::base {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for a writer.
File::File(const std::filesystem::path& path, std::string name)
    : name_(std::move(name)), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    fail(last_error());
  }
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(S_ISDIR(status.st_mode) ? "it is a directory, not a regular file"
                                 : "it is not a regular file");
  }
  size_ = static_cast<std::size_t>(status.st_size);
}

File::~File() { close(descriptor_); }

void File::read(std::size_t offset, std::span<std::byte> out) const {
  for (std::size_t done = 0; done < out.size();) {
    const ssize_t count =
        pread(descriptor_, &out[done], out.size() - done, static_cast<off_t>(offset + done));
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (count == 0 || errno != EINTR) {
      fail(count == 0 ? "it was cut short while it was open" : last_error());
    }
  }
}

void File::fail(const std::string& cause) const {
  throw InputError(name_ + " cannot be read: " + cause);
}

MappedFile::MappedFile(const File& file) {
  if (!map(file.size(), PROT_READ, MAP_SHARED, file.descriptor_)) {
    const std::string cause = last_error();
    throw InputError(file.name_ + " cannot be mapped: " + cause);
  }
}

MappedFile MappedFile::copy_of(const File& file) {
  MappedFile copy;
  if (!copy.map(file.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {
    throw std::bad_alloc();
  }
#ifdef MADV_HUGEPAGE
  // Faults on small pages would take longer than the read that fills them.
  madvise(copy.start_.get(), file.size(), MADV_HUGEPAGE);
#endif
  file.read(0, {copy.start_.get(), file.size()});
  return copy;
}

void MappedFile::read_ahead() const {
  posix_madvise(start_.get(), bytes().size(), POSIX_MADV_WILLNEED);
}

bool MappedFile::map(std::size_t size, int protection, int flags, int descriptor) {
  // mmap() refuses a size of 0.
  void* const start = size == 0 ? nullptr : mmap(nullptr, size, protection, flags, descriptor, 0);
  if (start == MAP_FAILED) {
    return false;
  }
  start_ = {static_cast<std::byte*>(start), Unmap{size}};
  return true;
}

void MappedFile::Unmap::operator()(std::byte* start) const { munmap(start, size); }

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

}  // namespace nextok::base
