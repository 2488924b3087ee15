#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "engine/snapshot/snapshot.h"

namespace nextok::engine {

// A regular file that is open for reading. It stays the same file if its name is given to another.
class OpenFile {
 public:
  // Throws InputError with the cause alone.
  explicit OpenFile(const std::filesystem::path& path);
  OpenFile(const OpenFile&) = delete;
  OpenFile(OpenFile&&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  void read(std::size_t offset, std::span<std::byte> into) const;

 private:
  int descriptor_;
  std::size_t size_ = 0;
};

// Pages of a file, or fresh ones. Throws std::bad_alloc.
class Pages {
 public:
  explicit Pages(std::size_t size);
  explicit Pages(const OpenFile& file);  // To be read only.

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {start_.get(), start_.get_deleter().size};
  }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* start) const;
  };

  Pages(std::size_t size, int protection, int flags, int descriptor);

  std::unique_ptr<std::byte, Unmap> start_;
};

// Checks the header before it reads the rest. The bytes are to be read only, and stay the same
// whatever is done to the file. Throws InputError with the cause alone.
Pages read_snapshot_file(const std::filesystem::path& path, const SnapshotOrigin& origin);

// The file that a write to this path would reach through symbolic links. It need not exist.
std::filesystem::path link_target(std::filesystem::path path);

// Afterwards, or after a crash, the file is as it was or has all the bytes. Only its owner may read
// it, since it holds a prompt. A symbolic link stays, and its target is replaced. The drafts that
// killed writers left in the folder are removed. Throws InputError if it cannot be made, and Error
// if it cannot be filled.
void write_atomically(const std::filesystem::path& path, const base::ByteStream& bytes);

}  // namespace nextok::engine
