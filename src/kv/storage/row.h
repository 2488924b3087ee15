#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "kv/storage/layout.h"
#include "kv/storage/page.h"

namespace nextok::kv {

// One sequence's pages. A copy shares them.
class Row {
 public:
  Row() = default;
  // A row whose first tokens are already freed. They fill whole pages.
  explicit Row(std::size_t freed_tokens);

  [[nodiscard]] std::size_t length() const { return length_; }
  // The pages before this one are freed.
  [[nodiscard]] std::size_t first_page() const { return first_page_; }
  [[nodiscard]] std::size_t pages() const { return divide_up(length_, kPageTokens); }
  [[nodiscard]] const std::byte* page(std::size_t index) const {
    const std::size_t chunk = index / kChunkPages - first_chunk();
    return (chunk < full_.size() ? *full_[chunk] : last_)[index % kChunkPages].data();
  }

  // Adds a token, whose records the caller must then put.
  void grow(const Layout& layout);
  // The length is 0, or no less than that of the freed pages.
  void trim(std::size_t length) noexcept;
  // Frees the pages before `index`, which is below pages().
  void free_before(std::size_t index);

  // Writes a record of the token that grow() has just added.
  void put(const Layout& layout, std::size_t head, Part part, const std::byte* record);
  void get(const Layout& layout, std::size_t position, std::size_t head, Part part,
           std::byte* record) const;

 private:
  // Pages are kept in chunks. A full chunk never changes, so copying a row takes one reference to
  // it, not one to each of its pages.
  static constexpr std::size_t kChunkPages = 16;
  using PageChunk = std::array<Page, kChunkPages>;

  [[nodiscard]] std::size_t first_chunk() const { return first_page_ / kChunkPages; }
  // The index of last_[0].
  [[nodiscard]] std::size_t last_chunk_start() const {
    return (first_chunk() + full_.size()) * kChunkPages;
  }

  std::vector<std::shared_ptr<const PageChunk>> full_;  // From first_chunk() on.
  PageChunk last_;
  std::size_t first_page_ = 0;
  std::size_t length_ = 0;
};

}  // namespace nextok::kv
