#pragma once

// Runs the threads of a grid as fibers, in an order that a seed decides. Memory is sequentially
// consistent here, so a missing barrier shows, but a missing fence does not.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>

namespace nextok::emulator {

struct Index {
  unsigned x = 0;
  unsigned y = 0;
};

// Of the thread that is running.
struct Place {
  Index thread;
  Index block;
  Index grid;
  std::byte* shared = nullptr;
};
inline Place place;

// What the device reports. Few, so that a small row has several blocks and a large one long slices.
inline int multiprocessors = 3;

// Seeds the order of blocks and threads, how many blocks are resident, and the junk in memory.
void seed(std::uint64_t value);
void fill_with_junk(void* memory, std::size_t bytes);

// Returns what went wrong, or nothing. A block has whole warps.
std::string run(Index grid, unsigned threads, const std::function<void()>& kernel);

// The rest is for the threads of a kernel.

using Site = std::source_location;

// An offset into every block's shared memory, which holds junk when the block starts.
std::size_t reserve_shared(std::size_t bytes);

// Waits for the whole block at this site, and returns how many threads voted.
int barrier(bool vote, Site site);

// Waits for the whole warp at this site, and returns each lane's value.
using Lanes = std::array<std::uint64_t, 32>;
const Lanes& exchange(unsigned mask, std::uint64_t value, Site site);

void yield();
void sometimes_yield();
void sleep();  // A yield in a wait, which is a deadlock if no other thread moves.
void trap(std::string_view cause);

}  // namespace nextok::emulator
