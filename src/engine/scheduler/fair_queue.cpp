#include "engine/scheduler/fair_queue.h"

#include <algorithm>

namespace nextok::engine {

std::vector<std::size_t> FairQueue::order(std::span<const Entry> requests) {
  if (!queue_.empty() && ++steps_ % quantum_ == 0) {
    std::ranges::rotate(queue_,
                        queue_.begin() + static_cast<std::ptrdiff_t>(batch_size_ % queue_.size()));
  }
  std::vector<std::size_t> order;
  std::vector<bool> is_queued(requests.size());
  for (const std::uint64_t request : queue_) {
    const auto found = std::ranges::lower_bound(requests, request, {}, &Entry::request_id);
    if (found != requests.end() && found->request_id == request) {
      order.push_back(static_cast<std::size_t>(found - requests.begin()));
      is_queued[order.back()] = true;
    }
  }
  for (std::size_t index = 0; index < requests.size(); ++index) {
    if (!is_queued[index]) {
      order.push_back(index);
    }
  }
  // New requests move to the front, but at most a batch of them and never in two steps in a row.
  // Otherwise a flood of new requests would starve the old ones.
  std::size_t promoted = 0;
  const std::size_t max_promoted = promoted_last_step_ ? 0 : batch_size_;
  for (auto next = order.begin(); next != order.end() && promoted < max_promoted; ++next) {
    if (requests[*next].is_new) {
      std::rotate(order.begin() + static_cast<std::ptrdiff_t>(promoted++), next, next + 1);
    }
  }
  promoted_last_step_ = promoted != 0;
  queue_.clear();
  for (const std::size_t index : order) {
    queue_.push_back(requests[index].request_id);
  }
  return order;
}

}  // namespace nextok::engine
