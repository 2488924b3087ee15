#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace nextok::base {

// Holds the thread in IEEE 754's default mode: subnormals kept, rounding to nearest, no traps.
// Runtimes often switch flush-to-zero on, and that would change results. Costs one register read
// when the mode is the default already.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : saved_(read()) {
    if (differs()) {
      write((saved_ & ~kModeBits) | kDefaultMode);
    }
  }
  ~DefaultFloatMode() {
    if (differs()) {
      write(saved_);
    }
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode(DefaultFloatMode&&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(DefaultFloatMode&&) = delete;

 private:
  [[nodiscard]] bool differs() const { return (saved_ & kModeBits) != kDefaultMode; }

#ifdef __x86_64__
  static constexpr std::uint64_t kModeBits = 0xFFC0;     // MXCSR, less its status flags.
  static constexpr std::uint64_t kDefaultMode = 0x1F80;  // Every exception masked.
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kModeBits = 0x1C89F03;  // FPCR: flushing, rounding and traps.
  static constexpr std::uint64_t kDefaultMode = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kModeBits = 0;
  static constexpr std::uint64_t kDefaultMode = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  std::uint64_t saved_;
};

}  // namespace nextok::base
