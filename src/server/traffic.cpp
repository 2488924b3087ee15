#include "server/traffic.h"

#include <fmt/format.h>

#include <utility>

#include "server/http.h"

namespace nextok::server {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{20};

}  // namespace

Traffic::Traffic(std::size_t most_visits)
    : most_visits_(most_visits), watcher_([this] { watch(); }) {}

Traffic::~Traffic() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  watcher_.join();
}

std::size_t Traffic::size() const {
  const std::scoped_lock lock(mutex_);
  return visits_.size();
}

void Traffic::close() { closed_ = true; }

void Traffic::check_open() const {
  if (closed_) {
    throw HttpError(503, "the server is shutting down", "shutting_down");
  }
}

void Traffic::cancel_all() {
  const std::scoped_lock lock(mutex_);
  for (Visit* visit : visits_) {
    visit->cancelled_ = true;
  }
}

void Traffic::wait_until_empty(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, limit, [this] { return visits_.empty(); });
}

void Traffic::watch() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    changed_.wait(lock, [this] { return stopping_ || !visits_.empty(); });
    changed_.wait_for(lock, kWatchInterval, [this] { return stopping_; });
    for (Visit* visit : visits_) {
      if (!visit->cancelled_ && visit->client_left_()) {
        visit->cancelled_ = true;
      }
    }
  }
}

Visit::Visit(Traffic& traffic, std::function<bool()> client_left)
    : traffic_(&traffic), client_left_(std::move(client_left)) {
  const std::scoped_lock lock(traffic.mutex_);
  traffic.check_open();
  if (traffic.visits_.size() >= traffic.most_visits_) {
    throw HttpError(
        429, fmt::format("the queue is full: {} requests are in flight", traffic.visits_.size()),
        "queue_full");
  }
  traffic.visits_.push_back(this);
  traffic.changed_.notify_all();
}

void Visit::leave() {
  const std::scoped_lock lock(traffic_->mutex_);
  std::erase(traffic_->visits_, this);
  traffic_->changed_.notify_all();
}

}  // namespace nextok::server
