#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace nextok::base {

// A regular file that is open for reading. It stays the same file if another takes over its path.
class File {
 public:
  // Every failure is an InputError that says "NAME cannot be read: CAUSE".
  File(const std::filesystem::path& path, std::string name);
  File(const File&) = delete;
  File(File&&) = delete;
  File& operator=(const File&) = delete;
  File& operator=(File&&) = delete;
  ~File();

  // The size that it had when it was opened.
  [[nodiscard]] std::size_t size() const { return size_; }

  // Fills all of `out`.
  void read(std::size_t offset, std::span<std::byte> out) const;

 private:
  friend class MappedFile;

  [[noreturn]] void fail(const std::string& cause) const;

  std::string name_;
  int descriptor_;
  std::size_t size_ = 0;
};

// A whole file in memory, for reading. The File may be closed afterwards.
class MappedFile {
 public:
  // Shares the file's pages with other processes. As with any mapping, reading past the end of a
  // file that was truncated meanwhile raises SIGBUS. Throws InputError.
  explicit MappedFile(const File& file);

  // A private copy, which no later change to the file affects. Throws InputError or std::bad_alloc.
  static MappedFile copy_of(const File& file);

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {start_.get(), start_.get_deleter().size};
  }

  // Asks the system to start reading the file in the background.
  void read_ahead() const;

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* start) const;
  };

  MappedFile() = default;
  bool map(std::size_t size, int protection, int flags, int descriptor);

  std::unique_ptr<std::byte, Unmap> start_;
};

// The file that a write to this path would reach through symbolic links. It need not exist.
std::filesystem::path link_target(std::filesystem::path path);

}  // namespace nextok::base
