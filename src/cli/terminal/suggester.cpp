#include "cli/terminal/suggester.h"

#include <chrono>
#include <utility>

#include "nextok/error.h"

namespace nextok::cli {

Suggester::Suggester(Engine engine, CompleteOptions options)
    : engine_(std::move(engine)), options_(std::move(options)) {
  options_.cancel = &stale_;
}

Suggester::~Suggester() { stale_ = true; }

void Suggester::ask(std::string text) {
  stale_ = true;
  asked_.reset();
  if (!text.empty()) {
    asked_ = std::move(text);
  }
}

std::optional<Suggester::News> Suggester::poll() {
  std::optional<News> news;
  if (work_.valid() && work_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    std::future<Completion> ended = std::move(work_);
    if (!stale_) {
      const Completion completion = ended.get();
      warnings_.insert(completion.warnings.begin(), completion.warnings.end());
      news = {.is_final = true};
      for (const Candidate& candidate : completion.candidates) {
        news->candidates.push_back(candidate.text);
      }
    }
  } else if (work_.valid() && !stale_) {
    const std::scoped_lock lock(mutex_);
    news = {.candidates = {streamed_}};
  }
  if (!work_.valid() && asked_) {
    start();
  }
  return news;
}

void Suggester::start() {
  stale_ = false;
  streamed_.clear();
  StepCallback on_step;
  if (options_.min_confidence == 0) {  // What may be withheld is not shown early.
    on_step = [this](const Step& step) {
      const std::scoped_lock lock(mutex_);
      streamed_ += step.text;
      return true;
    };
  }
  work_ = std::async(std::launch::async, [this, on_step, text = std::exchange(asked_, {})] {
    return complete(engine_, text.value(), options_, on_step);
  });
}

}  // namespace nextok::cli
