#include "engine/scheduler/fair_queue.h"

#include <algorithm>

namespace nextok::engine {

std::vector<std::size_t> FairQueue::order(std::span<const Entry> requests) {
  if (!queue_.empty() && ++steps_ % quantum_ == 0) {
    std::ranges::rotate(queue_,
                        queue_.begin() + static_cast<std::ptrdiff_t>(places_ % queue_.size()));
  }
  std::vector<std::size_t> order;
  std::vector<bool> is_queued(requests.size());
  for (const std::uint64_t request : queue_) {
    const auto found = std::ranges::lower_bound(requests, request, {}, &Entry::request);
    if (found != requests.end() && found->request == request) {
      order.push_back(static_cast<std::size_t>(found - requests.begin()));
      is_queued[order.back()] = true;
    }
  }
  for (std::size_t index = 0; index < requests.size(); ++index) {
    if (!is_queued[index]) {
      order.push_back(index);
    }
  }
  // The queue is never jumped in two steps running, or a flood of new requests would stall it.
  // Nor is it jumped by more than a step has places for.
  std::size_t jumpers = 0;
  const std::size_t most_jumpers = was_jumped_ ? 0 : places_;
  for (auto next = order.begin(); next != order.end() && jumpers < most_jumpers; ++next) {
    if (requests[*next].is_new) {
      std::rotate(order.begin() + static_cast<std::ptrdiff_t>(jumpers++), next, next + 1);
    }
  }
  was_jumped_ = jumpers != 0;
  queue_.clear();
  for (const std::size_t index : order) {
    queue_.push_back(requests[index].request);
  }
  return order;
}

}  // namespace nextok::engine
