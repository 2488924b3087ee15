#include "engine/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/core.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

constexpr std::size_t kMostChoices = 1024;

}  // namespace

Batch::Batch(Engine engine, std::span<const Request> requests, std::size_t choices)
    : engine_(std::move(engine)) {
  if (choices < 1 || choices > kMostChoices) {
    throw SettingError(fmt::format("choices must be from 1 to {}, not {}", kMostChoices, choices));
  }
  if (requests.empty()) {
    throw InputError("the batch has no prompt");
  }
  Core& core = Core::of(engine_);
  for (const Request& request : requests) {
    Transcript transcript = core.transcript_of(request);
    const std::shared_ptr<PromptScorer> scorer = core.scorer_for(request);
    for (std::uint32_t choice = 0; choice < choices; ++choice) {
      transcript.request.choice = choice;
      Job& job = *jobs_.emplace_back(
          core.make_job(transcript, request.constraints, request.keep_rows, new_owner()));
      job.adopt(request);
      job.first_choice = jobs_[jobs_.size() - 1 - choice].get();
      job.scorer = scorer;
    }
  }
}

Batch::~Batch() = default;

std::vector<Reply> Batch::run(const Callback& on_step) {
  std::vector<Job*> jobs(jobs_.size());
  std::ranges::transform(jobs_, jobs.begin(), &std::unique_ptr<Job>::get);
  stream(Core::of(engine_).decoder, jobs, on_step);
  std::vector<Reply> replies;
  replies.reserve(jobs.size());
  for (Job* job : jobs) {
    replies.push_back(conclude(*job));
  }
  return replies;
}

}  // namespace nextok::engine
