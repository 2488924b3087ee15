#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace nextok::runtime::native {

// A whole file, mapped for reading. Processes that map the same file share its pages.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile(MappedFile&&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  MappedFile& operator=(MappedFile&&) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(address_), size_};
  }

  // Has the system start reading the file in the background.
  void read_ahead() const;

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace nextok::runtime::native
