#include "kv/page.h"

#include <cstring>
#include <new>

namespace nextok::kv {

Page::Header* Page::allocate(std::size_t bytes) {
  void* memory = ::operator new(sizeof(Header) + bytes + kSlack, std::align_val_t{alignof(Header)});
  return new (memory) Header{{1}, bytes};
}

Page::Page(std::size_t bytes) : header_(allocate(bytes)) {
  std::memset(bytes_after(header_), 0, bytes + kSlack);
}

Page::~Page() {
  if (header_ != nullptr && header_->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    ::operator delete(header_, std::align_val_t{alignof(Header)});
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

}  // namespace nextok::kv
