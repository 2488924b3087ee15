#include "runtime/native/mapped_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "nextok/error.h"

namespace nextok::runtime::native {

MappedFile::MappedFile(const std::filesystem::path& path) : address_(MAP_FAILED) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (struct stat status = {}; descriptor >= 0 && fstat(descriptor, &status) == 0) {
    size_ = static_cast<std::size_t>(status.st_size);
    address_ = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0);
  }
  const int cause = errno;
  if (descriptor >= 0) {
    close(descriptor);
  }
  if (address_ == MAP_FAILED) {
    throw InputError(fmt::format("model file {} cannot be mapped: {}", path.string(),
                                 std::generic_category().message(cause)));
  }
}

MappedFile::~MappedFile() { munmap(address_, size_); }

void MappedFile::read_ahead() const { posix_madvise(address_, size_, POSIX_MADV_WILLNEED); }

}  // namespace nextok::runtime::native
