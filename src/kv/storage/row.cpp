#include "kv/storage/row.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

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

Row::Row(std::size_t freed_tokens)
    : first_page_(freed_tokens / kPageTokens), length_(freed_tokens) {}

void Row::grow(const Layout& layout) {
  if (length_ % kPageTokens == 0) {
    Page page(layout.page_bytes);
    if (pages() == last_chunk_start() + kChunkPages) {
      full_.push_back(std::make_shared<const PageChunk>(last_));
      last_ = {};
    }
    last_[pages() % kChunkPages] = std::move(page);
  }
  ++length_;
}

void Row::trim(std::size_t length) noexcept {
  if (length == 0) {
    *this = Row();
    return;
  }
  std::size_t end = pages() - last_chunk_start();
  length_ = length;
  if (const std::size_t kept = length / (kChunkPages * kPageTokens) - first_chunk();
      kept < full_.size()) {
    last_ = *full_[kept];
    end = kChunkPages;
    full_.resize(kept);
  }
  for (std::size_t slot = pages() - last_chunk_start(); slot < end; ++slot) {
    last_[slot] = {};
  }
}

void Row::free_before(std::size_t index) {
  if (index <= first_page_) {
    return;
  }
  const std::size_t chunk = index / kChunkPages - first_chunk();
  if (chunk < full_.size()) {
    PageChunk rest = *full_[chunk];
    std::fill_n(rest.begin(), index % kChunkPages, Page());
    full_[chunk] = std::make_shared<const PageChunk>(std::move(rest));
  } else {
    std::fill_n(last_.begin(), index % kChunkPages, Page());
  }
  full_.erase(full_.begin(), full_.begin() + static_cast<std::ptrdiff_t>(chunk));
  first_page_ = index;
}

void Row::put(const Layout& layout, std::size_t head, Part part, const std::byte* record) {
  std::byte* block = last_[(pages() - 1) % kChunkPages].writable() + layout.block(head, part);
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
