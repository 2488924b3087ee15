#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace nextok::chat::jinja {

inline constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 20U;
inline constexpr int kMaxSourceNesting = 64;
inline constexpr int kMaxExpressionHeight = 256;
inline constexpr int kMaxRunDepth = 400;  // Within the 512 KiB of a thread on macOS.
inline constexpr int kMaxValueDepth = 128;
inline constexpr std::size_t kMaxTextBytes = std::size_t{128} << 20U;
inline constexpr std::size_t kMaxArguments = 4096;
inline constexpr std::size_t kMaxRange = 100000;  // That of Jinja's sandbox.

struct Limits {
  std::uint64_t steps = 200'000'000;
  std::size_t memory = std::size_t{128} << 20U;
  const std::atomic<bool>* cancel = nullptr;
};

// An error inside the template engine. Callers see it as an InputError that names the line.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_at(int line, const Failure& failure);

[[noreturn]] void fail(std::initializer_list<std::string_view> parts);

// For what Jinja would accept, and this engine cannot reproduce.
[[noreturn]] void unsupported(std::initializer_list<std::string_view> parts);

// The work and memory left to the rendering on this thread. It must outlive that rendering's
// values.
class Budget {
 public:
  explicit Budget(const Limits& limits);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  void spend(std::uint64_t steps) {
    steps_ += steps;
    if (steps_ > next_check_) {
      check();
    }
  }

 private:
  friend class Allocation;
  void check();

  Limits limits_;
  std::uint64_t steps_ = 0;
  std::uint64_t next_check_ = 0;
  std::size_t memory_ = 0;
};

// These charge the current budget, and do nothing outside a rendering.
void spend(std::uint64_t steps);
inline void spend_on_bytes(std::size_t bytes) { spend(1 + bytes / 64); }  // Copied or searched.
inline void spend_on_characters(std::size_t bytes) { spend(1 + bytes / 8); }

// Counts memory against the budget for as long as it lives.
class Allocation {
 public:
  Allocation();
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  void grow(std::size_t bytes);

  // False for a template's literals, which threads share.
  [[nodiscard]] bool belongs_to_rendering() const { return budget_ != nullptr; }

 private:
  Budget* budget_;
  std::size_t bytes_ = 0;
};

// One level of a recursion that must not exhaust the stack.
class Level {
 public:
  Level(int& depth, int limit, std::string_view what) : depth_(depth) {
    if (depth >= limit) {
      too_deep(limit, what);
    }
    ++depth;
  }
  ~Level() { --depth_; }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

  [[noreturn]] static void too_deep(int limit, std::string_view what);

 private:
  int& depth_;
};

}  // namespace nextok::chat::jinja
