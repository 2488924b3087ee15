#pragma once

#include <cstddef>

namespace nextok::emulator {

// A stack to run on. Switching makes no system call, unlike swapcontext(), and a test switches
// hundreds of millions of times.
class Fiber {
 public:
  Fiber() = default;                // The calling thread's own.
  explicit Fiber(void (*entry)());  // `entry` must not return.
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Suspends this fiber, which must be the running one.
  void switch_to(Fiber& next);

 private:
  static void start();
  void arrive();

  void* suspended_at_ = nullptr;
  void (*entry_)() = nullptr;
  void* mapping_ = nullptr;
  // For AddressSanitizer.
  const void* stack_ = nullptr;
  std::size_t stack_size_ = 0;
  void* fake_stack_ = nullptr;
};

}  // namespace nextok::emulator
