#include "kv/storage/row.h"

#include <cstring>
#include <memory>
#include <new>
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

// Aligns by hand, since glibc's aligned allocation splits and frees a chunk on each side.
Page::Header* Page::allocate(std::size_t bytes) {
  const std::size_t size = sizeof(Header) + bytes + kSlack;
  std::size_t room = size + alignof(Header);
  void* const memory = ::operator new(room);
  void* place = memory;
  return new (std::align(alignof(Header), size, place, room)) Header{{1}, bytes, memory};
}

Page::Page(std::size_t bytes) : header_(allocate(bytes)) {
  std::memset(bytes_after(header_), 0, bytes + kSlack);
}

Page::~Page() {
  if (header_ != nullptr && header_->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    ::operator delete(header_->memory);
  }
}

std::byte* Page::writable() {
  if (header_->owners.load(std::memory_order_acquire) != 1) {
    Header* copy = allocate(header_->bytes);
    std::memcpy(bytes_after(copy), data(), header_->bytes + kSlack);
    *this = Page(copy);
  }
  return bytes_after(header_);
}

void Row::grow(const Layout& layout) {
  if (length_ % kPageTokens == 0) {
    Page page(layout.page_bytes);
    if (pages() == (full_.size() + 1) * kChunkPages) {
      full_.push_back(std::make_shared<const PageChunk>(last_));
      last_ = {};
    }
    last_[pages() % kChunkPages] = std::move(page);
  }
  ++length_;
}

void Row::trim(std::size_t length) noexcept {
  std::size_t end = pages() - full_.size() * kChunkPages;
  length_ = length;
  if (const std::size_t kept = length / (kChunkPages * kPageTokens); kept < full_.size()) {
    last_ = *full_[kept];
    end = kChunkPages;
    full_.resize(kept);
  }
  for (std::size_t slot = pages() - full_.size() * kChunkPages; slot < end; ++slot) {
    last_[slot] = {};
  }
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
