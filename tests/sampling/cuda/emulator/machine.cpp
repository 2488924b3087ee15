#include "sampling/cuda/emulator/machine.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "sampling/cuda/emulator/fiber.h"

namespace nextok::emulator {
namespace {

constexpr unsigned kLanes = 32;
constexpr unsigned kMaxResident = 3;
constexpr std::size_t kSharedBytes = std::size_t{128} << 10U;  // For all kernels together.
constexpr unsigned kPatience = 100'000;  // Sleeps in a row that count as a deadlock.

enum class State : std::uint8_t { ready, at_exchange, at_barrier, returned };

void run_threads();

struct Thread {
  [[nodiscard]] bool is_with(const Thread& other) const {
    return state == other.state && site.line() == other.site.line() &&
           site.file_name() == other.site.file_name();
  }

  Fiber fiber = Fiber(run_threads);
  State state = State::returned;
  Site site;
  std::uint64_t value = 0;
};

struct Warp {
  void release() {
    for (Thread& thread : threads) {
      thread.state = State::ready;
    }
  }

  std::array<Thread, kLanes> threads;
  Lanes exchanged = {};
};

struct Block {
  Index index;
  std::vector<std::unique_ptr<Warp>> warps;
  std::vector<unsigned> moving;  // The warps that are neither at a barrier nor finished.
  std::vector<std::byte> shared = std::vector<std::byte>(kSharedBytes);
  int votes = 0;
};

struct Machine {
  std::minstd_rand random;
  std::array<Block, kMaxResident> blocks;
  std::size_t shared_used = 0;
  Fiber scheduler;

  const std::function<void()>* kernel = nullptr;
  std::string fault;
  unsigned sleeps = 0;

  // The turn in progress, which gives each ready lane of one warp a run.
  Block* block = nullptr;
  Warp* warp = nullptr;
  Thread* thread = nullptr;
  unsigned first_thread = 0;
  unsigned lane = 0;
  unsigned stride = 0;
  unsigned lanes_left = 0;
} machine;

unsigned below(std::size_t limit) { return static_cast<unsigned>(machine.random() % limit); }

// Lanes hand over to each other, and the last to the scheduler.
Fiber& next_in_turn() {
  while (machine.lanes_left > 0) {
    --machine.lanes_left;
    machine.lane = (machine.lane + machine.stride) % kLanes;
    machine.thread = &machine.warp->threads[machine.lane];
    if (machine.thread->state == State::ready) {
      place.thread.x = machine.first_thread + machine.lane;
      return machine.thread->fiber;
    }
  }
  return machine.scheduler;
}

void suspend(State state, std::uint64_t value = 0, Site site = {}) {
  Thread& thread = *machine.thread;
  thread.state = state;
  thread.value = value;
  thread.site = site;
  thread.fiber.switch_to(next_in_turn());
}

void run_threads() {
  for (;;) {
    (*machine.kernel)();
    suspend(State::returned);
  }
}

std::string describe(const Thread& thread) {
  return thread.state == State::returned
             ? "its end"
             : std::string(thread.site.file_name()) + ":" + std::to_string(thread.site.line());
}

void check_together(std::string_view what, const Thread& one, const Thread& other) {
  if (!one.is_with(other)) [[unlikely]] {
    machine.fault = "the threads of a " + std::string(what) + " diverge: one waits at " +
                    describe(one) + ", and another at " + describe(other);
  }
}

// Returns whether the warp can go on without the rest of its block.
bool take_turn(Block& block, unsigned index) {
  Warp& warp = *block.warps[index];
  machine.block = &block;
  machine.warp = &warp;
  machine.first_thread = index * kLanes;
  machine.lane = below(kLanes);
  machine.stride = below(kLanes) | 1U;
  machine.lanes_left = kLanes;
  place.block = block.index;
  place.shared = block.shared.data();
  machine.scheduler.switch_to(next_in_turn());

  const Thread& first = warp.threads[0];
  if (std::ranges::find(warp.threads, State::ready, &Thread::state) != warp.threads.end()) {
    return true;
  }
  machine.sleeps = 0;
  for (const Thread& thread : warp.threads) {
    check_together("warp", first, thread);
  }
  if (first.state != State::at_exchange) {
    return false;
  }
  std::ranges::transform(warp.threads, warp.exchanged.begin(), &Thread::value);
  warp.release();
  return true;
}

void release(Block& block) {
  for (const auto& warp : block.warps) {
    warp->release();
  }
  block.moving.resize(block.warps.size());
  std::iota(block.moving.begin(), block.moving.end(), 0U);
}

// Runs one warp for a while, which may be far ahead of the others. False once the block has ended.
bool advance(Block& block) {
  const unsigned choice = below(block.moving.size());
  for (unsigned turns = 1U << below(6); turns > 0 && machine.fault.empty(); --turns) {
    if (!take_turn(block, block.moving[choice])) {
      block.moving.erase(block.moving.begin() + choice);
      break;
    }
  }
  if (!block.moving.empty() || !machine.fault.empty()) {
    return true;
  }
  const Thread& first = block.warps[0]->threads[0];
  block.votes = 0;
  for (const auto& warp : block.warps) {
    check_together("block", first, warp->threads[0]);
    for (const Thread& thread : warp->threads) {
      block.votes += static_cast<int>(thread.value);
    }
  }
  if (first.state == State::returned) {
    return false;
  }
  release(block);
  return true;
}

void start(Block& block, Index index, unsigned threads) {
  block.index = index;
  block.warps.resize(threads / kLanes);
  for (auto& warp : block.warps) {
    warp = warp ? std::move(warp) : std::make_unique<Warp>();
  }
  fill_with_junk(block.shared.data(), machine.shared_used);
  release(block);
}

}  // namespace

void seed(std::uint64_t value) { machine.random.seed(static_cast<std::uint32_t>(value * 2 + 1)); }

void fill_with_junk(void* memory, std::size_t bytes) {
  std::memset(memory, static_cast<int>(1 + below(255)), bytes);
}

std::string run(Index grid, unsigned threads, const std::function<void()>& kernel) {
  std::vector<unsigned> waiting(std::size_t{grid.x} * grid.y);
  std::iota(waiting.begin(), waiting.end(), 0U);
  std::ranges::shuffle(waiting, machine.random);
  place.grid = grid;
  machine.kernel = &kernel;
  machine.sleeps = 0;

  // A slot takes the next block only when its last has ended.
  const unsigned slots = 1 + below(kMaxResident);
  std::array<bool, kMaxResident> busy = {};
  while (machine.fault.empty() && (!waiting.empty() || std::ranges::max(busy))) {
    const unsigned slot = below(slots);
    if (busy[slot]) {
      busy[slot] = advance(machine.blocks[slot]);
    } else if (!waiting.empty()) {
      start(machine.blocks[slot], {waiting.back() % grid.x, waiting.back() / grid.x}, threads);
      waiting.pop_back();
      busy[slot] = true;
    }
  }
  if (!machine.fault.empty()) {
    for (Block& block : machine.blocks) {
      block.warps.clear();  // Their fibers are in the middle of the kernel.
    }
  }
  return std::exchange(machine.fault, {});
}

std::size_t reserve_shared(std::size_t bytes) {
  const std::size_t offset = machine.shared_used;
  machine.shared_used += (bytes + 15) / 16 * 16;
  if (machine.shared_used > kSharedBytes) {
    throw std::length_error("the emulator is out of shared memory");
  }
  for (Block& block : machine.blocks) {
    fill_with_junk(block.shared.data() + offset, bytes);
  }
  return offset;
}

int barrier(bool vote, Site site) {
  suspend(State::at_barrier, vote ? 1 : 0, site);
  return machine.block->votes;
}

const Lanes& exchange(unsigned mask, std::uint64_t value, Site site) {
  if (mask != ~0U) {
    trap("only whole warps are emulated");
  }
  suspend(State::at_exchange, value, site);
  return machine.warp->exchanged;
}

void yield() { suspend(State::ready); }

void sometimes_yield() {
  if (below(16) == 0) {
    yield();
  }
}

void sleep() {
  if (++machine.sleeps > kPatience) {
    trap("a deadlock: the resident blocks wait for one that cannot start");
  }
  yield();
}

void trap(std::string_view cause) {
  machine.fault = cause;
  machine.lanes_left = 0;
  yield();
}

}  // namespace nextok::emulator
