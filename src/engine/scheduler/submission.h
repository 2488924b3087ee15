#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/scheduler/job.h"
#include "engine/scheduler/scheduler.h"

// The caller's side of the scheduler. All of this runs on the thread that asked for a reply.
namespace nextok::engine {

// Lends jobs to the scheduler for as long as it lives. They count as one request when the scheduler
// shares out its steps.
class Submission {
 public:
  // A job stalls while `max_ready` of its steps wait to be taken.
  Submission(Scheduler& scheduler, std::span<Job* const> jobs, std::size_t max_ready);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  // Waits until a step is ready, or every job is done. Throws Cancelled, or a job's error once the
  // steps before it have been taken.
  void wait();
  // The same, and takes that step. Jobs that have steps ready are served round robin.
  std::optional<Step> take();
  [[nodiscard]] Job& last_taken() const { return *jobs_.back(); }

  // Takes one job back early.
  void withdraw(Job& job);

 private:
  Job* wait(std::unique_lock<std::mutex>& lock);
  void withdraw(std::span<Job* const> jobs);

  Scheduler* scheduler_;
  std::vector<Job*> jobs_;
};

// Runs one job until it has a step in Job::ready, or nothing is left to do.
void advance(Scheduler& scheduler, Job& job);

// Gets each step with the index of its job. Returning false ends that job there.
using IndexedStepCallback = std::function<bool(std::size_t index, const Step& step)>;

// Runs jobs to their ends. If there is an `on_end`, it gets each job as soon as the job has ended
// and left the scheduler.
void stream_steps(Scheduler& scheduler, std::span<Job* const> jobs,
                  const IndexedStepCallback& on_step,
                  const std::function<void(std::size_t index)>& on_end = {});

// For a caller that tells replies apart by Step::choice. The result refers to `on_step`.
IndexedStepCallback without_index(const StepCallback& on_step);

// The Reply of a job that is not submitted. It ends at the last step that the caller took.
Reply finish_reply(Job& job);

}  // namespace nextok::engine
