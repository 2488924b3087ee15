#include "engine/scheduler/head_drafter.h"

#include <span>
#include <utility>

namespace nextok::engine {
namespace {

class HeadDrafter final : public Drafter {
 public:
  HeadDrafter(runtime::Runtime& runtime, std::shared_ptr<Drafter> lookup)
      : runtime_(&runtime), lookup_(std::move(lookup)) {}

  void start() override { lookup_->start(); }

  void draft(DraftWindow& window) override {
    lookup_->draft(window);  // With a match, it goes on until no more drafts are wanted.
    while (window.wants_more()) {
      const std::span<const float> logits = runtime_->draft(window.tokens().back());
      if (logits.empty()) {
        return;
      }
      window.offer(logits);
    }
  }

 private:
  runtime::Runtime* runtime_;
  std::shared_ptr<Drafter> lookup_;
};

}  // namespace

std::shared_ptr<Drafter> head_drafter(runtime::Runtime& runtime, std::shared_ptr<Drafter> lookup) {
  return std::make_shared<HeadDrafter>(runtime, std::move(lookup));
}

}  // namespace nextok::engine
