#include "kv/row.h"

#include <cstring>

namespace nextok::kv {
namespace {

// Calls copy(place in the block, place in the record, bytes) for each piece of a record.
template <class Copy>
void for_each_piece(const Layout& layout, std::size_t slot, Part part, const Copy& copy) {
  const auto spread = [&](std::size_t first, std::size_t count, auto size) {
    for (std::size_t i = 0; i < count; ++i) {
      copy((first + i * size) * kPageTokens + slot * size, first + i * size, size);
    }
  };
  // Constant sizes turn each copy into one move.
  using Two = std::integral_constant<std::size_t, 2>;
  if (part == Part::values) {
    copy(slot * layout.code_bytes, 0, layout.code_bytes);
  } else if (is_affine(layout.type)) {
    spread(0, layout.units, std::integral_constant<std::size_t, 1>{});
  } else if (layout.type == Type::f32) {
    spread(0, layout.units, std::integral_constant<std::size_t, 4>{});
  } else {
    spread(0, layout.units, Two{});
  }
  spread(layout.code_bytes, 2 * layout.groups, Two{});
}

}  // namespace

Row::Row(const Row& other) : length_(other.length_) {
  pages_.reserve(other.pages_.size() + 1);  // A fork is usually appended to at once.
  pages_.assign(other.pages_.begin(), other.pages_.end());
}

void Row::grow(const Layout& layout) {
  if (length_ == pages_.size() * kPageTokens) {
    pages_.emplace_back(layout.page_bytes);
  }
  ++length_;
}

void Row::trim(std::size_t length) noexcept {
  length_ = length;
  while (pages_.size() > divide_up(length, kPageTokens)) {
    pages_.pop_back();
  }
}

void Row::put(const Layout& layout, std::size_t head, Part part, const std::byte* record) {
  std::byte* block = pages_.back().writable() + layout.block(head, part);
  for_each_piece(layout, (length_ - 1) % kPageTokens, part,
                 [=](std::size_t in_block, std::size_t in_record, auto bytes) {
                   std::memcpy(block + in_block, record + in_record, bytes);
                 });
}

void Row::get(const Layout& layout, std::size_t position, std::size_t head, Part part,
              std::byte* record) const {
  const std::byte* block = page(position / kPageTokens) + layout.block(head, part);
  for_each_piece(layout, position % kPageTokens, part,
                 [=](std::size_t in_block, std::size_t in_record, auto bytes) {
                   std::memcpy(record + in_record, block + in_block, bytes);
                 });
}

}  // namespace nextok::kv
