#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace nextok::kv {

// A reference-counted, copy-on-write page. std::shared_ptr would not do: its use_count() does not
// order a write after the reads of a fork that has just released the page on another thread.
class Page {
 public:
  // Kernels read whole tiles, which can reach this far past a page's last value.
  static constexpr std::size_t kSlack = 128;

  // No page.
  Page() = default;
  // A page of zeros.
  explicit Page(std::size_t bytes);
  Page(const Page& other) noexcept : header_(other.header_) {
    if (header_ != nullptr) {
      header_->owners.fetch_add(1, std::memory_order_relaxed);
    }
  }
  Page(Page&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Page& operator=(Page other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Page();

  [[nodiscard]] const std::byte* data() const { return bytes_after(header_); }

  [[nodiscard]] bool is_shared() const {
    return header_->owners.load(std::memory_order_acquire) != 1;
  }
  // Copies the page first, if it is shared.
  std::byte* writable();

 private:
  // A cache line of its own, so that counting does not disturb the readers of the bytes.
  struct alignas(64) Header {
    std::atomic<std::size_t> owners;
    std::size_t bytes;
    void* memory;  // The unaligned allocation, for operator delete.
  };

  static Header* allocate(std::size_t bytes);
  static std::byte* bytes_after(Header* header) { return reinterpret_cast<std::byte*>(header + 1); }
  explicit Page(Header* header) : header_(header) {}

  Header* header_ = nullptr;
};

}  // namespace nextok::kv
