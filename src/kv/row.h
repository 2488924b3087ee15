#pragma once

#include <cstddef>
#include <vector>

#include "kv/layout.h"
#include "kv/page.h"

namespace nextok::kv {

// One sequence's pages. A copy shares them.
class Row {
 public:
  Row() = default;
  Row(const Row& other);
  Row(Row&& other) noexcept = default;
  Row& operator=(const Row& other) { return *this = Row(other); }
  Row& operator=(Row&& other) noexcept = default;
  ~Row() = default;

  [[nodiscard]] std::size_t length() const { return length_; }
  [[nodiscard]] std::size_t pages() const { return pages_.size(); }
  [[nodiscard]] const std::byte* page(std::size_t index) const { return pages_[index].data(); }

  // Adds a token, whose records the caller must then put.
  void grow(const Layout& layout);
  void trim(std::size_t length) noexcept;

  // Writes a record of the token that grow() has just added.
  void put(const Layout& layout, std::size_t head, Part part, const std::byte* record);
  void get(const Layout& layout, std::size_t position, std::size_t head, Part part,
           std::byte* record) const;

 private:
  std::vector<Page> pages_;
  std::size_t length_ = 0;
};

}  // namespace nextok::kv
