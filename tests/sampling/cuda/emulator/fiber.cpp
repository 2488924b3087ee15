#include "sampling/cuda/emulator/fiber.h"

#include <sys/mman.h>

#include <new>

// Null unless AddressSanitizer is linked in.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake, const void* stack, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake, const void** from,
                                                   std::size_t* size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* memory, std::size_t size);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// Pushes the registers that a callee must keep, changes stacks, and pops the other fiber's.
extern "C" void nextok_switch_stack(void** save, void* load);

#ifdef __x86_64__
asm(R"(
  .pushsection .text
nextok_switch_stack:
  .irp name, rbx, rbp, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbp, rbx
  pop %\name
  .endr
  ret
  .popsection
)");
// A new stack: six registers, where to return to, and the slot of a caller's return address.
constexpr std::size_t kFrameWords = 8;
constexpr std::size_t kReturnWord = 6;
#else
asm(R"(
  .macro nextok_pairs operation
  \operation x29, x30, [sp]
  \operation x19, x20, [sp, 16]
  \operation x21, x22, [sp, 32]
  \operation x23, x24, [sp, 48]
  \operation x25, x26, [sp, 64]
  \operation x27, x28, [sp, 80]
  \operation d8, d9, [sp, 96]
  \operation d10, d11, [sp, 112]
  \operation d12, d13, [sp, 128]
  \operation d14, d15, [sp, 144]
  .endm
  .pushsection .text
  .balign 4
nextok_switch_stack:
  sub sp, sp, 160
  nextok_pairs stp
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  nextok_pairs ldp
  add sp, sp, 160
  ret
  .popsection
)");
constexpr std::size_t kFrameWords = 20;
constexpr std::size_t kReturnWord = 1;
#endif

namespace nextok::emulator {
namespace {

constexpr std::size_t kGuard = std::size_t{64} << 10U;
constexpr std::size_t kStack = std::size_t{128} << 10U;

Fiber* leaving = nullptr;
Fiber* arriving = nullptr;

}  // namespace

Fiber::Fiber(void (*entry)())
    : entry_(entry),
      mapping_(mmap(nullptr, kGuard + kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                    -1, 0)),
      stack_size_(kStack) {
  if (mapping_ == MAP_FAILED || mprotect(mapping_, kGuard, PROT_NONE) != 0) {
    throw std::bad_alloc();
  }
  char* stack = static_cast<char*>(mapping_) + kGuard;
  stack_ = stack;
  // Stacks that all began at one offset in a page would evict each other from the cache.
  static std::size_t made = 0;
  auto* frame = reinterpret_cast<void (**)()>(stack + kStack - made++ % 64 * 64) - kFrameWords;
  frame[kReturnWord] = start;
  suspended_at_ = static_cast<void*>(frame);
}

Fiber::~Fiber() {
  if (mapping_ != nullptr) {
    if (__asan_unpoison_memory_region != nullptr) {
      __asan_unpoison_memory_region(stack_, stack_size_);
    }
    munmap(mapping_, kGuard + kStack);
  }
}

void Fiber::switch_to(Fiber& next) {
  leaving = this;
  arriving = &next;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&fake_stack_, next.stack_, next.stack_size_);
  }
  nextok_switch_stack(&suspended_at_, next.suspended_at_);
  arrive();
}

void Fiber::start() {
  arriving->arrive();
  arriving->entry_();
}

void Fiber::arrive() {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack_, &leaving->stack_, &leaving->stack_size_);
  }
}

}  // namespace nextok::emulator
