#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace nextok::engine {

// The order in which requests get into a batch: round robin, except that a new request goes first,
// so that its first token comes soon.
class FairQueue {
 public:
  struct Entry {
    std::uint64_t request_id = 0;
    bool is_new = false;  // It has had no step yet.
  };

  // The queue rotates by `batch_size` requests every `quantum` steps.
  FairQueue(std::size_t batch_size, std::size_t quantum)
      : batch_size_(batch_size), quantum_(quantum) {}

  // Call it once a step, with the requests that can run, sorted by id. It returns
  // their indices in the order to serve them.
  std::vector<std::size_t> order(std::span<const Entry> requests);

 private:
  std::size_t batch_size_;
  std::size_t quantum_;
  std::vector<std::uint64_t> queue_;
  std::size_t steps_ = 0;
  bool promoted_last_step_ = false;
};

}  // namespace nextok::engine
