#include "engine/scheduler/submission.h"

#include <algorithm>
#include <utility>

#include "engine/prompt/truncation.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

// How far the scheduler may run ahead of a caller. A stalled job can lose its slot, and filling
// that again takes time from other requests, so the limit is generous.
constexpr std::size_t kMaxReadyBytes = std::size_t{32} << 20U;
constexpr std::size_t kMaxReadyRows = 8;  // For steps that carry their logits.

// The limit for each of these jobs.
std::size_t max_ready_steps(std::span<Job* const> jobs) {
  constexpr std::size_t kTextBytes = 64;  // A step's list of pieces.
  const ReplyState& reply = jobs.front()->reply;
  const auto alternatives =
      static_cast<std::size_t>(reply.setup().start->request.settings.top_logprobs);
  const std::size_t step_bytes = sizeof(Step) + kTextBytes + 2 * alternatives * sizeof(Alternative);
  return reply.setup().keep_rows ? kMaxReadyRows : kMaxReadyBytes / step_bytes / jobs.size() + 1;
}

}  // namespace

Submission::Submission(Scheduler& scheduler, std::span<Job* const> jobs, std::size_t max_ready)
    : scheduler_(&scheduler), jobs_(jobs.begin(), jobs.end()) {
  for (Job* job : jobs) {
    job->reply.recover();
    job->max_ready = max_ready;
    // With max_tokens 0 a reply is finished from the start, but its prompt is still evaluated.
    job->done = !job->operation && job->reply.finished() && job->cached_tokens;
    job->error = job->fatal_error;
    job->is_withdrawn = false;
  }
  {
    const std::scoped_lock lock(scheduler.mutex_);
    scheduler.jobs_.insert(scheduler.jobs_.end(), jobs.begin(), jobs.end());
    for (Job* job : jobs) {
      job->id = ++scheduler.last_job_id_;
      job->request_id = jobs.front()->id;
    }
    scheduler.has_work_ = true;
  }
  scheduler.wake_scheduler_.notify_one();
}

Submission::~Submission() { withdraw(jobs_); }

void Submission::wait() {
  std::unique_lock lock(scheduler_->mutex_);
  wait(lock);
}

std::optional<Step> Submission::take() {
  std::unique_lock lock(scheduler_->mutex_);
  Job* job = wait(lock);
  if (job == nullptr) {
    return std::nullopt;
  }
  std::optional<Step> step = std::move(job->ready.front());
  job->ready.pop_front();
  // The job moves to the back, so that the next call looks at the others first.
  std::rotate(jobs_.begin(), std::ranges::find(jobs_, job) + 1, jobs_.end());
  if (job->ready.size() + 1 == job->max_ready) {  // It is no longer stalled.
    scheduler_->has_work_ = true;
    scheduler_->wake_scheduler_.notify_one();
  }
  return step;
}

void Submission::withdraw(Job& job) {
  Job* const one = &job;
  withdraw({&one, 1});
  std::erase(jobs_, one);
  scheduler_->wake();  // Another choice may have been waiting for this one to end.
}

Job* Submission::wait(std::unique_lock<std::mutex>& lock) {
  for (;;) {
    for (Job* job : jobs_) {
      if (job->cancelled()) {
        throw Cancelled();
      }
      if (!job->ready.empty() && !job->operation) {
        return job;
      }
      if (job->error) {
        std::rethrow_exception(job->error);
      }
    }
    if (std::ranges::all_of(jobs_, &Job::done)) {
      return nullptr;
    }
    scheduler_->wake_callers_.wait(lock);
  }
}

void Submission::withdraw(std::span<Job* const> jobs) {
  std::unique_lock lock(scheduler_->mutex_);
  for (Job* job : jobs) {
    job->is_withdrawn = true;
  }
  scheduler_->wake_callers_.wait(lock, [&] { return std::ranges::none_of(jobs, &Job::in_step); });
  std::erase_if(scheduler_->jobs_, [&](Job* job) { return std::ranges::count(jobs, job) != 0; });
}

void advance(Scheduler& scheduler, Job& job) {
  Job* const one = &job;
  Submission(scheduler, {&one, 1}, 1).wait();
}

void stream_steps(Scheduler& scheduler, std::span<Job* const> jobs,
                  const IndexedStepCallback& on_step,
                  const std::function<void(std::size_t index)>& on_end) {
  Submission submission(scheduler, jobs, max_ready_steps(jobs));
  while (const std::optional<Step> step = submission.take()) {
    Job& job = submission.last_taken();
    const auto index = static_cast<std::size_t>(std::ranges::find(jobs, &job) - jobs.begin());
    const bool is_stopped = on_step && !on_step(index, *step);
    if (is_stopped || (on_end && step->finish_reason)) {
      submission.withdraw(job);
      if (on_end) {
        on_end(index);
      }
    }
  }
}

IndexedStepCallback without_index(const StepCallback& on_step) {
  return [&on_step](std::size_t /*index*/, const Step& step) { return !on_step || on_step(step); };
}

Reply finish_reply(Job& job) {
  ReplyState& state = job.reply;
  state.recover();
  if (!job.ready.empty()) {  // The scheduler ran ahead of the caller.
    const std::size_t handed_out = state.transcript().picks.size() - job.ready.size();
    job.ready.clear();
    state.truncate(handed_out);
  }
  state.end_early();
  Reply reply = {state.result()};
  reply.choice = state.transcript().choice;
  reply.prompt_tokens = state.transcript().prompt_tokens;
  reply.cached_tokens = job.cached_tokens.value_or(0);
  reply.evaluated_tokens = job.evaluated_tokens;
  reply.prompt_logprobs = job.prompt_logprobs();
  reply.dropped_tokens = state.transcript().dropped_tokens;
  if (reply.dropped_tokens != 0) {
    reply.warnings.push_back(dropped_warning(reply.dropped_tokens, state.setup().context));
  }
  if (job.first_pick) {
    reply.prefill_time = *job.first_pick - job.start;
    reply.decode_time = job.last_pick - *job.first_pick;
  } else if (job.last_pass) {
    reply.prefill_time = *job.last_pass - job.start;
  }
  return reply;
}

}  // namespace nextok::engine
