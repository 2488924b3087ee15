#include "engine/scheduler/decoder.h"

#include <algorithm>
#include <new>
#include <utility>

#include "nextok/error.h"

namespace nextok::engine {

Decoder::Decoder(runtime::Runtime& runtime, const EngineOptions& options)
    : parallel_(options.parallel), batcher_(runtime, options), thread_([this] { loop(); }) {}

Decoder::~Decoder() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

EngineCounters Decoder::counters() const {
  const std::scoped_lock lock(mutex_);
  return counters_;
}

void Decoder::wake() {
  {
    const std::scoped_lock lock(mutex_);
    changed_ = true;
  }
  has_work_.notify_one();
}

void Decoder::loop() {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_work_.wait(lock, [this] { return changed_ || stopping_; });
    if (stopping_) {
      return;
    }
    std::vector<Turn> turns;
    try {
      turns.reserve(jobs_.size());
    } catch (const std::bad_alloc&) {
      jobs_.back()->error = std::current_exception();
      jobs_.pop_back();
      stepped_.notify_all();
      continue;
    }
    gather(turns);
    changed_ = !turns.empty();
    lock.unlock();
    try {
      batcher_.step(turns);
    } catch (...) {
      for (Turn& turn : turns) {
        turn.error = std::current_exception();
      }
    }
    lock.lock();
    publish(turns);
  }
}

// A job that waits for its reader keeps its place among its request's. If the next choice took that
// place, a reader that stalls would have them all under way, each with its memory.
void Decoder::gather(std::vector<Turn>& turns) {
  const auto is_live = [](const Job* job) { return !job->done && !job->error && !job->leaving; };
  const auto is_stalled = [&](const Job* job) {
    return is_live(job) && !job->errand && job->ready.size() >= job->most_ready;
  };
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto end = std::find_if(next, jobs_.end(),
                                  [&](const Job* job) { return job->request != (*next)->request; });
    const bool has_stalled = std::any_of(next, end, is_stalled);
    for (std::size_t live = 0; next != end; ++next) {
      Job* job = *next;
      if (is_live(job) && (++live <= parallel_ || !has_stalled) && !is_stalled(job)) {
        job->in_step = true;
        turns.push_back({.job = job, .has_stalled_sibling = has_stalled});
      }
    }
  }
}

void Decoder::publish(std::span<Turn> turns) {
  bool is_news = false;
  for (Turn& turn : turns) {
    Job& job = *turn.job;
    try {
      for (Step& step : job.reply.take_steps()) {
        step.prompt_logprobs = job.prompt_logprobs();
        job.ready.push_back(std::move(step));
      }
    } catch (const std::bad_alloc&) {
      turn.error = job.fatal = std::current_exception();
    }
    job.error = std::exchange(turn.error, nullptr);
    job.done = turn.done && !job.error;
    job.in_step = false;
    is_news = is_news || job.done || job.error || job.leaving || !job.ready.empty();
  }
  counters_ = batcher_.counters();
  if (is_news) {
    stepped_.notify_all();
  }
}

Submission::Submission(Decoder& decoder, std::span<Job* const> jobs, std::size_t most_ready)
    : decoder_(&decoder), jobs_(jobs.begin(), jobs.end()) {
  for (Job* job : jobs) {
    job->reply.mend();
    job->most_ready = most_ready;
    // A reply of no tokens is finished from the start, yet has its prompt to evaluate.
    job->done = !job->errand && job->reply.finished() && job->cached_tokens;
    job->error = job->fatal;
    job->leaving = false;
  }
  {
    const std::scoped_lock lock(decoder.mutex_);
    decoder.jobs_.insert(decoder.jobs_.end(), jobs.begin(), jobs.end());
    for (Job* job : jobs) {
      job->ticket = ++decoder.tickets_;
      job->request = jobs.front()->ticket;
    }
    decoder.changed_ = true;
  }
  decoder.has_work_.notify_one();
}

Submission::~Submission() { withdraw(jobs_); }

void Submission::wait() {
  std::unique_lock lock(decoder_->mutex_);
  wait(lock);
}

std::optional<Step> Submission::take() {
  std::unique_lock lock(decoder_->mutex_);
  Job* job = wait(lock);
  if (job == nullptr) {
    return std::nullopt;
  }
  std::optional<Step> step = std::move(job->ready.front());
  job->ready.pop_front();
  std::rotate(jobs_.begin(), std::ranges::find(jobs_, job) + 1, jobs_.end());
  if (job->ready.size() + 1 == job->most_ready) {
    decoder_->changed_ = true;
    decoder_->has_work_.notify_one();
  }
  return step;
}

void Submission::withdraw(Job& job) {
  Job* const one = &job;
  withdraw({&one, 1});
  std::erase(jobs_, one);
  decoder_->wake();  // Another choice may have waited for its place.
}

Job* Submission::wait(std::unique_lock<std::mutex>& lock) {
  for (;;) {
    for (Job* job : jobs_) {
      if (job->cancelled()) {
        throw Cancelled();
      }
      if (!job->ready.empty() && !job->errand) {
        return job;
      }
      if (job->error) {
        std::rethrow_exception(job->error);
      }
    }
    if (std::ranges::all_of(jobs_, &Job::done)) {
      return nullptr;
    }
    decoder_->stepped_.wait(lock);
  }
}

void Submission::withdraw(std::span<Job* const> jobs) {
  std::unique_lock lock(decoder_->mutex_);
  for (Job* job : jobs) {
    job->leaving = true;
  }
  decoder_->stepped_.wait(lock, [&] { return std::ranges::none_of(jobs, &Job::in_step); });
  std::erase_if(decoder_->jobs_, [&](Job* job) { return std::ranges::count(jobs, job) != 0; });
}

}  // namespace nextok::engine
