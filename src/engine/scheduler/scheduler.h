#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "engine/scheduler/admission.h"
#include "engine/scheduler/batcher.h"
#include "engine/scheduler/job.h"
#include "engine/scheduler/slot_pool.h"

namespace nextok::engine {

// Continuous batching, on the one thread that uses the runtime. Each step of its loop does this:
//   1. Admission chooses a batch from the submitted jobs, and gives each a slot.
//   2. Batcher runs one forward pass over the batch, and picks the next tokens.
//   3. Jobs that have ended give up their slots, and the new Steps go to each job's queue.
// Callers take those Steps through a Submission, so a slow callback never holds up this thread.
class Scheduler {
 public:
  Scheduler(runtime::Runtime& runtime, const EngineOptions& options);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  [[nodiscard]] EngineCounters counters() const;
  // Makes it take a step even with no job, which frees the slots of private scopes that have ended.
  void wake();

 private:
  friend class Submission;

  void loop();
  void step(std::span<BatchEntry> entries);
  void release_ended(std::span<BatchEntry> entries);
  void publish(std::span<BatchEntry> entries);

  // Used by the scheduler thread alone.
  EngineCounters counters_;
  SlotPool slots_;
  Admission admission_;
  Batcher batcher_;

  // Shared with callers.
  mutable std::mutex mutex_;
  std::condition_variable wake_scheduler_;
  std::condition_variable wake_callers_;
  std::vector<Job*> jobs_;  // In the order of their ids.
  std::uint64_t last_job_id_ = 0;
  EngineCounters published_counters_;
  bool has_work_ = false;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace nextok::engine
