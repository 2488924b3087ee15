#include "server/transport/admission.h"

#include <fmt/format.h>

#include <utility>

#include "server/transport/http.h"

namespace nextok::server {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{20};

}  // namespace

Admission::Admission(std::size_t places, std::size_t max_waiting)
    : places_(places), max_waiting_(max_waiting), watcher_([this] { watch(); }) {}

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

void Admission::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  for (Ticket* ticket : tickets_) {
    ticket->woken_.notify_one();
  }
}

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
        ticket->woken_.notify_one();
      }
    }
  }
}

Ticket::Ticket(Admission& admission, std::function<bool()> client_left)
    : admission_(&admission), client_left_(std::move(client_left)) {
  std::unique_lock lock(admission.mutex_);
  admission.check_open();
  std::vector<Ticket*>& tickets = admission.tickets_;
  if (tickets.size() >= admission.places_ + admission.max_waiting_) {
    throw HttpError(429,
                    fmt::format("the queue is full: {} requests are in flight", tickets.size()),
                    "queue_full");
  }
  has_place_ = tickets.size() < admission.places_;
  tickets.push_back(this);
  admission.changed_.notify_all();
  woken_.wait(lock, [&] { return has_place_ || cancelled_ || admission.closed_; });
  if (!has_place_) {
    lock.unlock();
    leave();
    admission.check_open();
    throw Cancelled();
  }
}

void Ticket::leave() {
  const std::scoped_lock lock(admission_->mutex_);
  std::vector<Ticket*>& tickets = admission_->tickets_;
  std::erase(tickets, this);
  if (tickets.size() >= admission_->places_ && !admission_->closed_) {
    Ticket& next = *tickets[admission_->places_ - 1];
    next.has_place_ = true;
    next.woken_.notify_one();
  }
  admission_->changed_.notify_all();
}

}  // namespace nextok::server
