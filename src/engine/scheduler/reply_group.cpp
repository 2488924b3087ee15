#include "engine/scheduler/reply_group.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/core.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

constexpr std::size_t kMaxChoices = 1024;

void check_size(std::size_t prompts, std::size_t choices) {
  if (choices < 1 || choices > kMaxChoices) {
    throw SettingError("choices",
                       fmt::format("choices must be from 1 to {}, not {}", kMaxChoices, choices));
  }
  if (prompts == 0) {
    throw InputError("prompt", "the batch has no prompt");
  }
}

}  // namespace

ReplyGroup::ReplyGroup(Engine engine, std::span<const Request> requests, std::size_t choices)
    : engine_(std::move(engine)) {
  check_size(requests.size(), choices);
  for (const Request& request : requests) {
    add(request, choices, nullptr);
  }
}

ReplyGroup::ReplyGroup(Engine engine, Request request, std::span<const std::vector<Token>> prompts,
                       std::size_t choices)
    : engine_(std::move(engine)), saves_memory_(true) {
  check_size(prompts.size(), choices);
  for (const std::vector<Token>& prompt : prompts) {
    request.prompt = prompt;
    add(request, choices, jobs_.empty() ? nullptr : jobs_.front()->reply.setup().start->sampling);
  }
}

ReplyGroup::~ReplyGroup() {
  jobs_.clear();
  Core::of(engine_).scheduler.wake();
}

void ReplyGroup::add(const Request& request, std::size_t choices,
                     std::shared_ptr<const SharedSampling> sampling) {
  Core& core = Core::of(engine_);
  ReplySetup setup = core.setup_of(core.transcript_of(request), std::move(sampling));
  setup.constraints = request.constraints;
  setup.keep_rows = request.keep_rows;
  setup.keeps_records = !saves_memory_;
  const std::shared_ptr<PromptScorer> scorer = core.scorer_for(request);
  for (std::uint32_t choice = 0; choice < choices; ++choice) {
    setup.is_queued = saves_memory_ && jobs_.size() >= core.info.parallel;
    Job& job = *jobs_.emplace_back(
        std::make_unique<Job>(Transcript{.request = {.choice = choice}}, setup, new_owner()));
    job.set_cancel_and_scope(request);
    job.first_choice = jobs_[jobs_.size() - 1 - choice].get();
    job.scorer = scorer;
  }
}

std::vector<Reply> ReplyGroup::run(const Callback& on_step) {
  std::vector<Job*> jobs(jobs_.size());
  std::ranges::transform(jobs_, jobs.begin(), &std::unique_ptr<Job>::get);
  std::vector<Reply> replies(jobs.size());
  std::vector<bool> ended(jobs.size());
  const auto end = [&](std::size_t index) {
    replies[index] = finish_reply(*jobs[index]);
    jobs[index]->reply.release();
    ended[index] = true;
  };
  stream_steps(Core::of(engine_).scheduler, jobs, on_step, end);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (!ended[index]) {
      end(index);
    }
  }
  return replies;
}

}  // namespace nextok::engine
