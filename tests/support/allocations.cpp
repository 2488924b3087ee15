#include "support/allocations.h"

#include <algorithm>
#include <cstdlib>
#include <new>

// NOLINTBEGIN(cppcoreguidelines-no-malloc, misc-new-delete-overloads)
namespace {

thread_local std::size_t count = 0;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

}  // namespace

std::size_t nextok::test::allocations() { return count; }

[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  ++count;
  const auto step = std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  if (void* memory = std::aligned_alloc(step, (size / step + 1) * step)) {
    return memory;
  }
  throw std::bad_alloc();
}
void* operator new(std::size_t size) { return operator new(size, std::align_val_t{1}); }
void* operator new[](std::size_t size) { return operator new(size); }
// GoogleTest uses this one, and ASan's own would not pair with the free() below.
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++count;
  return std::malloc(std::max<std::size_t>(size, 1));
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc, misc-new-delete-overloads)
