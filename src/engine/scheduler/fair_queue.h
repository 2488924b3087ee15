#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace nextok::engine {

// Says which requests go first in each step. They take turns, and a new one jumps the queue.
class FairQueue {
 public:
  struct Entry {
    std::uint64_t request = 0;
    bool is_new = false;  // It has had no step yet.
  };

  // A step has `places`, and the requests that get them keep them for `quantum` steps.
  FairQueue(std::size_t places, std::size_t quantum) : places_(places), quantum_(quantum) {}

  // Call it once a step, with the requests that can run, sorted by their numbers. It returns
  // their indices in the order to serve them.
  std::vector<std::size_t> order(std::span<const Entry> requests);

 private:
  std::size_t places_;
  std::size_t quantum_;
  std::vector<std::uint64_t> queue_;
  std::size_t steps_ = 0;
  bool was_jumped_ = false;
};

}  // namespace nextok::engine
