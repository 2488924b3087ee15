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

void Suggester::request(std::string text) {
  stale_ = true;
  pending_text_.reset();
  if (!text.empty()) {
    pending_text_ = std::move(text);
  }
}

std::optional<Suggester::Update> Suggester::poll() {
  std::optional<Update> update;
  if (running_.valid() && running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    std::future<Completion> ended = std::move(running_);
    if (!stale_) {
      const Completion completion = ended.get();
      warnings_.insert(completion.warnings.begin(), completion.warnings.end());
      update = {.is_final = true};
      for (const Candidate& candidate : completion.candidates) {
        update->candidates.push_back(candidate.text);
      }
    }
  } else if (running_.valid() && !stale_) {
    const std::scoped_lock lock(mutex_);
    update = {.candidates = {streamed_}};
  }
  if (!running_.valid() && pending_text_) {
    start();
  }
  return update;
}

void Suggester::start() {
  stale_ = false;
  streamed_.clear();
  StepCallback on_step;
  if (options_.min_confidence == 0) {  // A streamed text might later be withheld.
    on_step = [this](const Step& step) {
      const std::scoped_lock lock(mutex_);
      streamed_ += step.text;
      return true;
    };
  }
  running_ =
      std::async(std::launch::async, [this, on_step, text = std::exchange(pending_text_, {})] {
        return complete(engine_, text.value(), options_, on_step);
      });
}

}  // namespace nextok::cli
