#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "kv/storage/layout.h"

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

// One sequence's pages. A copy shares them.
class Row {
 public:
  [[nodiscard]] std::size_t length() const { return length_; }
  [[nodiscard]] std::size_t pages() const { return divide_up(length_, kPageTokens); }
  [[nodiscard]] const std::byte* page(std::size_t index) const {
    const std::size_t chunk = index / kChunkPages;
    return (chunk < full_.size() ? *full_[chunk] : last_)[index % kChunkPages].data();
  }

  // Adds a token, whose records the caller must then put.
  void grow(const Layout& layout);
  void trim(std::size_t length) noexcept;

  // Writes a record of the token that grow() has just added.
  void put(const Layout& layout, std::size_t head, Part part, const std::byte* record);
  void get(const Layout& layout, std::size_t position, std::size_t head, Part part,
           std::byte* record) const;

 private:
  // Pages are kept in chunks. A full chunk never changes, so copying a row takes one reference to
  // it, not one to each of its pages.
  static constexpr std::size_t kChunkPages = 16;
  using PageChunk = std::array<Page, kChunkPages>;

  std::vector<std::shared_ptr<const PageChunk>> full_;
  PageChunk last_;
  std::size_t length_ = 0;
};

}  // namespace nextok::kv
