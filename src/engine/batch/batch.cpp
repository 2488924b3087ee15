// Runs each request of a batch as a server would run a client's: on a thread, as a ReplyStream.

#include "nextok/engine/batch.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <variant>

#include "nextok/engine/events.h"

namespace nextok {
namespace {

// Results wait for a long reply before them. With this many, the batch stays full beside a reply
// that is hundreds of times as long as the others.
constexpr std::size_t kMaxHeldResults = 4096;
constexpr std::size_t kMaxHeldBytes = std::size_t{64} << 20U;

// A place in the engine's batch would stay empty for a step while its thread starts the next
// request, so a few more are under way. On llama.cpp, those would have caches copied in and out.
std::size_t batch_threads(const EngineInfo& info) {
  return info.parallel + (info.runtime == "native" ? (info.parallel + 3) / 4 : 0);
}

std::size_t estimate_bytes(const BatchResult& result) {
  const auto bytes_of = [](const TokenScores& scores) {
    return sizeof(TokenScores) + scores.alternatives.size() * sizeof(Alternative);
  };
  std::size_t bytes = 0;
  for (const Reply& reply : result.replies) {
    bytes += sizeof(Reply) + 2 * reply.text.size() + reply.tokens.size() * sizeof(Token);
    if (reply.logprobs && !reply.logprobs->tokens.empty()) {
      bytes += reply.logprobs->tokens.size() * 2 * bytes_of(reply.logprobs->tokens.front().raw);
    }
    if (reply.prompt_logprobs && !reply.prompt_logprobs->empty()) {
      bytes += reply.prompt_logprobs->size() * bytes_of(reply.prompt_logprobs->front());
    }
  }
  return bytes;
}

BatchResult run_alone(const Engine& engine, PreparedRequest request) try {
  BatchResult result;
  result.replies = ReplyStream(engine, std::move(request))
                       .run([&](std::size_t /*index*/, const ReplyEvent& event) {
                         const auto* finish = std::get_if<event::Finish>(&event);
                         if (finish != nullptr && finish->message != nullptr) {
                           result.messages.push_back(*finish->message);
                         }
                       });
  return result;
} catch (...) {
  return {.error = std::current_exception()};
}

}  // namespace

class Batch::State {
 public:
  explicit State(Engine engine)
      : engine_(std::move(engine)), max_threads_(batch_threads(engine_.info())) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    {
      const std::scoped_lock lock(mutex_);
      cancelled_ = true;
    }
    wake_workers_.notify_all();
    std::ranges::for_each(workers_, &std::thread::join);
  }

  [[nodiscard]] bool has_room() const {
    const std::scoped_lock lock(mutex_);
    return waiting_.size() < max_threads_ && results_.size() < kMaxHeldResults &&
           held_bytes_ < kMaxHeldBytes;
  }

  [[nodiscard]] std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return results_.size();
  }

  void add(PreparedRequest request) {
    request.request.cancel = &cancelled_;
    if (workers_.size() < max_threads_) {
      workers_.emplace_back([this] { work(); });
    }
    const std::scoped_lock lock(mutex_);
    waiting_.push_back({std::move(request), &results_.emplace_back()});
    wake_workers_.notify_one();
  }

  void add_error(std::exception_ptr error) {
    const std::scoped_lock lock(mutex_);
    results_.emplace_back(BatchResult{.error = std::move(error)});
  }

  std::optional<BatchResult> take(std::chrono::milliseconds wait) {
    std::unique_lock lock(mutex_);
    wake_caller_.wait_for(
        lock, wait, [this] { return results_.empty() || results_.front() || has_started_one_; });
    has_started_one_ = false;
    if (results_.empty() || !results_.front()) {
      return std::nullopt;
    }
    std::optional<BatchResult> result = std::move(results_.front());
    results_.pop_front();
    held_bytes_ -= estimate_bytes(*result);
    return result;
  }

 private:
  struct Waiting {
    PreparedRequest request;
    std::optional<BatchResult>* result;  // In results_, whose elements never move.
  };

  void work() {
    std::unique_lock lock(mutex_);
    for (;;) {
      wake_workers_.wait(lock, [this] { return cancelled_ || !waiting_.empty(); });
      if (cancelled_) {
        return;
      }
      Waiting next = std::move(waiting_.front());
      waiting_.pop_front();
      has_started_one_ = true;
      wake_caller_.notify_one();
      lock.unlock();
      BatchResult result = run_alone(engine_, std::move(next.request));
      lock.lock();
      held_bytes_ += estimate_bytes(result);
      *next.result = std::move(result);
      wake_caller_.notify_one();
    }
  }

  Engine engine_;
  std::size_t max_threads_;
  std::vector<std::thread> workers_;
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable wake_workers_;
  std::condition_variable wake_caller_;
  std::deque<Waiting> waiting_;
  std::deque<std::optional<BatchResult>> results_;  // In order, and empty until they are done.
  std::size_t held_bytes_ = 0;
  bool has_started_one_ = false;  // Since the last take(), so there may be room.
};

Batch::Batch(const Engine& engine) : state_(std::make_unique<State>(engine)) {}
Batch::Batch(Batch&& other) noexcept = default;
Batch& Batch::operator=(Batch&& other) noexcept = default;
Batch::~Batch() = default;

bool Batch::has_room() const { return state_->has_room(); }

std::size_t Batch::size() const { return state_->size(); }

void Batch::add(PreparedRequest request) { state_->add(std::move(request)); }

void Batch::add_error(std::exception_ptr error) { state_->add_error(std::move(error)); }

std::optional<BatchResult> Batch::take(std::chrono::milliseconds wait) {
  return state_->take(wait);
}

}  // namespace nextok
