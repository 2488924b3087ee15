#include "kv/storage/page.h"

#include <cstring>
#include <memory>
#include <new>

namespace nextok::kv {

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
  if (is_shared()) {
    Header* copy = allocate(header_->bytes);
    std::memcpy(bytes_after(copy), data(), header_->bytes + kSlack);
    *this = Page(copy);
  }
  return bytes_after(header_);
}

}  // namespace nextok::kv
