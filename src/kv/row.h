#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "kv/layout.h"
#include "kv/page.h"

namespace nextok::kv {

// One sequence's pages. A copy shares them.
class Row {
 public:
  [[nodiscard]] std::size_t length() const { return length_; }
  [[nodiscard]] std::size_t pages() const { return divide_up(length_, kPageTokens); }
  [[nodiscard]] const std::byte* page(std::size_t index) const {
    const std::size_t shelf = index / kShelfPages;
    return (shelf < full_.size() ? *full_[shelf] : last_)[index % kShelfPages].data();
  }

  // Adds a token, whose records the caller must then put.
  void grow(const Layout& layout);
  void trim(std::size_t length) noexcept;

  // Writes a record of the token that grow() has just added.
  void put(const Layout& layout, std::size_t head, Part part, const std::byte* record);
  void get(const Layout& layout, std::size_t position, std::size_t head, Part part,
           std::byte* record) const;

 private:
  // A full shelf never changes, so a copy counts one reference to it, not one to each of its pages.
  static constexpr std::size_t kShelfPages = 16;
  using Shelf = std::array<Page, kShelfPages>;

  std::vector<std::shared_ptr<const Shelf>> full_;
  Shelf last_;
  std::size_t length_ = 0;
};

}  // namespace nextok::kv
