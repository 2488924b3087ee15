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
      caches_(*runtime_, {.memory = options.cache_memory, .idle_bytes = options.idle_cache_bytes}),
      prefill_chunk_(std::min(options.prefill_chunk, runtime_->context())) {}

std::shared_ptr<Drafter> DraftModel::drafter(DraftMode mode,
                                             std::shared_ptr<const CacheScope> scope) {
  return std::make_shared<ModelDrafter>(*this, mode, std::move(scope));
}

void DraftModel::draft(DraftWindow& window, const Owner& owner, const CacheScope& scope,
                       DraftMode mode) {
  const std::span<const Token> tokens = window.tokens();
  // No cache is held between calls, so there is always one.
  Cache& cache = *caches_.acquire({.holder = 1,
                                   .owner = owner,
                                   .scope = scope,
                                   .prefix = tokens.first(tokens.size() - 1),
                                   .prompt_size = tokens.size()});
  try {
    draft_in(cache, window, mode);
  } catch (...) {
    caches_.recover(cache);
    caches_.release(cache);
    throw;
  }
  caches_.release(cache);
  // The cache of a reply that is under way only looks idle. If the limit held for those too,
  // replies would take turns to empty each other's, and evaluate their prompts at every step.
  caches_.limit_idle(true);
}

void DraftModel::draft_in(Cache& cache, DraftWindow& window, DraftMode mode) {
  const std::span<const Token> pending = window.tokens().subspan(cache.tokens.size());
  // A long prompt is caught up with over several steps, unless the text depends on the drafts.
  if (pending.size() > prefill_chunk_ + kMaxDraftTokens && mode != DraftMode::rejection) {
    evaluate(cache, pending.first(prefill_chunk_ + 1), 0);
    cache.prompt_size = cache.tokens.size();
    return;
  }
  evaluate(cache, pending, 1);
  if (caches_.needs_checkpoints()) {
    caches_.checkpoint(cache, true);
  }
  for (;;) {
    window.offer(runtime_->logits(0));
    if (!window.wants_more()) {
      return;
    }
    evaluate(cache, window.tokens().last(1), 1);
  }
}

void DraftModel::evaluate(Cache& cache, std::span<const Token> tokens, std::size_t rows) {
  const runtime::Feed feed = {cache.index, tokens, rows};
  if (const std::optional<PageLedger>& ledger = caches_.ledger()) {
    caches_.make_room(ledger->growth(cache.pages, tokens.size()));
  }
  runtime_->forward({&feed, 1});
  caches_.append(cache, tokens);
}

}  // namespace nextok::engine
