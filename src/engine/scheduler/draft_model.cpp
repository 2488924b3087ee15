#include "engine/scheduler/draft_model.h"

#include <algorithm>
#include <utility>

namespace nextok::engine {
namespace {

class ModelDrafter final : public Drafter {
 public:
  ModelDrafter(DraftModel& model, DraftMode mode, std::shared_ptr<const CacheScope> scope)
      : model_(&model), mode_(mode), scope_(std::move(scope)) {}

  void draft(DraftWindow& window) override { model_->draft(window, owner_, *scope_, mode_); }

 private:
  DraftModel* model_;
  DraftMode mode_;
  std::shared_ptr<const CacheScope> scope_;
  Owner owner_ = new_owner();
};

}  // namespace

DraftModel::DraftModel(std::unique_ptr<runtime::Runtime> runtime, const EngineOptions& options)
    : runtime_(std::move(runtime)),
      slots_(*runtime_, {.memory = options.cache_memory, .idle_bytes = options.idle_cache_bytes}),
      prefill_chunk_(std::min(options.prefill_chunk, runtime_->context())) {}

std::shared_ptr<Drafter> DraftModel::drafter(DraftMode mode,
                                             std::shared_ptr<const CacheScope> scope) {
  return std::make_shared<ModelDrafter>(*this, mode, std::move(scope));
}

void DraftModel::draft(DraftWindow& window, const Owner& owner, const CacheScope& scope,
                       DraftMode mode) {
  const std::span<const Token> tokens = window.tokens();
  // No slot stays busy between calls, so one is always free.
  Slot& slot = *slots_.acquire({.job_id = 1,
                                .owner = owner,
                                .scope = scope,
                                .prefix = tokens.first(tokens.size() - 1),
                                .prompt_size = tokens.size()});
  try {
    draft_in(slot, window, mode);
  } catch (...) {
    slots_.recover(slot);
    slots_.release(slot);
    throw;
  }
  slots_.release(slot);
  // The slots of unfinished replies are idle between calls too. If the limit applied to them,
  // replies would evict each other's, and evaluate their whole prompts at every step.
  slots_.enforce_idle_limit(true);
}

void DraftModel::draft_in(Slot& slot, DraftWindow& window, DraftMode mode) {
  const std::span<const Token> pending = window.tokens().subspan(slot.tokens.size());
  // A long prompt is evaluated a chunk a step, with no drafts until it is done. That is not
  // possible with rejection sampling, whose text depends on the drafts.
  if (pending.size() > prefill_chunk_ + kMaxDraftTokens && mode != DraftMode::rejection) {
    evaluate(slot, pending.first(prefill_chunk_ + 1), 0);
    slot.prompt_size = slot.tokens.size();
    return;
  }
  evaluate(slot, pending, 1);
  if (slots_.needs_checkpoints()) {
    slots_.checkpoint(slot, true);
  }
  for (;;) {
    window.offer(runtime_->logits(0));
    if (!window.wants_more()) {
      return;
    }
    evaluate(slot, window.tokens().last(1), 1);
  }
}

void DraftModel::evaluate(Slot& slot, std::span<const Token> tokens, std::size_t rows) {
  const runtime::Feed feed = {slot.index, tokens, rows};
  if (slots_.is_paged()) {
    slots_.make_room(slots_.page_counter().growth(slot.pages, tokens.size()));
  }
  runtime_->forward({&feed, 1});
  slots_.append(slot, tokens);
}

}  // namespace nextok::engine
