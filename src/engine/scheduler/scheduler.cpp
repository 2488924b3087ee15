#include "engine/scheduler/scheduler.h"

#include <algorithm>
#include <new>
#include <utility>

namespace nextok::engine {

Scheduler::Scheduler(runtime::Runtime& runtime, const EngineOptions& options)
    : slots_(runtime, {.memory = options.cache_memory,
                       .idle_bytes = options.idle_cache_bytes,
                       .checkpoints = options.checkpoints}),
      admission_(slots_, counters_),
      batcher_(slots_, counters_, options.prefill_chunk),
      thread_([this] { loop(); }) {}

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_scheduler_.notify_one();
  thread_.join();
}

EngineCounters Scheduler::counters() const {
  const std::scoped_lock lock(mutex_);
  return published_counters_;
}

void Scheduler::wake() {
  {
    const std::scoped_lock lock(mutex_);
    has_work_ = true;
  }
  wake_scheduler_.notify_one();
}

void Scheduler::loop() {
  std::unique_lock lock(mutex_);
  for (;;) {
    wake_scheduler_.wait(lock, [this] { return has_work_ || stopping_; });
    if (stopping_) {
      return;
    }
    std::vector<BatchEntry> entries;
    try {
      entries = admission_.runnable(jobs_);
    } catch (const std::bad_alloc&) {
      // The newest job fails, so that the others can go on.
      jobs_.back()->error = std::current_exception();
      jobs_.pop_back();
      wake_callers_.notify_all();
      continue;
    }
    for (const BatchEntry& entry : entries) {
      entry.job->in_step = true;
    }
    has_work_ = !entries.empty();
    lock.unlock();
    try {
      step(entries);
    } catch (...) {
      for (BatchEntry& entry : entries) {
        entry.error = std::current_exception();
      }
    }
    lock.lock();
    publish(entries);
  }
}

void Scheduler::step(std::span<BatchEntry> entries) {
  const std::vector<BatchEntry*> batch = admission_.admit(entries);
  batcher_.run(batch);
  release_ended(entries);
  slots_.make_room(0);
  slots_.enforce_idle_limit(false);

  counters_.running = static_cast<std::size_t>(std::ranges::count_if(batch, &BatchEntry::goes_on));
  counters_.waiting =
      static_cast<std::size_t>(std::ranges::count_if(entries, &BatchEntry::goes_on)) -
      counters_.running;
  counters_.cache_bytes = slots_.bytes();
  counters_.idle_cache_bytes = slots_.idle_bytes();
  counters_.evictions = slots_.evictions();
}

void Scheduler::release_ended(std::span<BatchEntry> entries) {
  for (BatchEntry& entry : entries) {
    if (entry.goes_on() || entry.slot == nullptr) {
      continue;
    }
    const bool has_finished = entry.job->reply.finished();
    if (has_finished) {
      entry.slot->owner.reset();
    }
    slots_.recover(*entry.slot);
    slots_.release(*entry.slot);
    slots_.drop_old_turns(*entry.slot);
    slots_.deduplicate(*entry.slot);
    // With cache_prompt false, the last job of a request leaves nothing cached.
    const CacheScope& scope = entry.job->scope();
    if (has_finished && scope.private_to && !entry.has_stalled_sibling &&
        std::ranges::none_of(entries, [&](const BatchEntry& other) {
          return other.goes_on() && other.job->scope() == scope;
        })) {
      slots_.clear_scope(scope);
    }
  }
}

// Passes the outcome of a step to the callers. The mutex is held.
void Scheduler::publish(std::span<BatchEntry> entries) {
  bool has_news = false;
  for (BatchEntry& entry : entries) {
    Job& job = *entry.job;
    try {
      for (Step& step : job.reply.take_steps()) {
        step.prompt_logprobs = job.prompt_logprobs();
        job.ready.push_back(std::move(step));
      }
    } catch (const std::bad_alloc&) {
      entry.error = job.fatal_error = std::current_exception();
    }
    job.error = std::exchange(entry.error, nullptr);
    job.done = entry.done && !job.error;
    job.in_step = false;
    has_news = has_news || job.done || job.error || job.is_withdrawn || !job.ready.empty();
  }
  published_counters_ = counters_;
  if (has_news) {
    wake_callers_.notify_all();
  }
}

}  // namespace nextok::engine
