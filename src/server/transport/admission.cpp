#include "server/transport/admission.h"

#include <fmt/format.h>

#include <utility>

#include "server/transport/http.h"

namespace nextok::server {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{20};

}  // namespace

Admission::Admission(std::size_t max_tickets)
    : max_tickets_(max_tickets), watcher_([this] { watch(); }) {}

Admission::~Admission() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  watcher_.join();
}

std::size_t Admission::size() const {
  const std::scoped_lock lock(mutex_);
  return tickets_.size();
}

void Admission::close() { closed_ = true; }

void Admission::check_open() const {
  if (closed_) {
    throw HttpError(503, "the server is shutting down", "shutting_down");
  }
}

void Admission::cancel_all() {
  const std::scoped_lock lock(mutex_);
  for (Ticket* ticket : tickets_) {
    ticket->cancelled_ = true;
  }
}

void Admission::wait_until_empty(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, limit, [this] { return tickets_.empty(); });
}

void Admission::watch() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    changed_.wait(lock, [this] { return stopping_ || !tickets_.empty(); });
    changed_.wait_for(lock, kWatchInterval, [this] { return stopping_; });
    for (Ticket* ticket : tickets_) {
      if (!ticket->cancelled_ && ticket->client_left_()) {
        ticket->cancelled_ = true;
      }
    }
  }
}

Ticket::Ticket(Admission& admission, std::function<bool()> client_left)
    : admission_(&admission), client_left_(std::move(client_left)) {
  const std::scoped_lock lock(admission.mutex_);
  admission.check_open();
  if (admission.tickets_.size() >= admission.max_tickets_) {
    throw HttpError(
        429, fmt::format("the queue is full: {} requests are in flight", admission.tickets_.size()),
        "queue_full");
  }
  admission.tickets_.push_back(this);
  admission.changed_.notify_all();
}

void Ticket::leave() {
  const std::scoped_lock lock(admission_->mutex_);
  std::erase(admission_->tickets_, this);
  admission_->changed_.notify_all();
}

}  // namespace nextok::server
