#include "decode/speculation/draft_window.h"

#include <algorithm>
#include <string>
#include <utility>

#include "nextok/error.h"
#include "sampling/row/row_checks.h"

namespace nextok {

std::string_view to_string(DraftMode mode) {
  switch (mode) {
    case DraftMode::coupled:
      return "coupled";
    case DraftMode::rejection:
      return "rejection";
    case DraftMode::match:
      break;
  }
  return "match";
}

namespace decoding {

Drafts::Drafts(Speculation speculation, PickState& picks, const SharedSettings& shared)
    : speculation_(std::move(speculation)), picks_(&picks), shared_(&shared) {
  if (speculation_.tokens < 1 || speculation_.tokens > kMaxDraftTokens) {
    throw SettingError("draft_tokens", "draft_tokens must be from 1 to " +
                                           std::to_string(kMaxDraftTokens) + ", not " +
                                           std::to_string(speculation_.tokens));
  }
  // Rejection's text depends on where each step begins, and a snapshot does not save held picks.
  if (shared.banned_phrases() != nullptr && speculation_.mode == DraftMode::rejection) {
    speculation_.mode = DraftMode::coupled;
    has_changed_mode_ = speculation_.drafter != nullptr;
  }
  speculation_.adapts = speculation_.adapts && speculation_.mode != DraftMode::rejection;
  restart();
}

void Drafts::restart() const {
  if (speculation_.drafter) {
    speculation_.drafter->start();
  }
}

void Drafts::make(std::size_t limit, std::size_t row_size, std::size_t sequences) {
  clear();
  limit_ = speculation_.drafter ? std::min(limit, speculation_.tokens) : 0;
  row_size_ = row_size;
  planner_.begin_window(sequences);
  const std::size_t checkpoint = picks_->checkpoint();
  draft_forced();
  if (!drafts_.empty()) {
    picks_->rollback(checkpoint);
    return;
  }
  if (!wants_more()) {
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  try {
    speculation_.drafter->draft(*this);
  } catch (...) {
    picks_->rollback(checkpoint);
    clear();
    throw;
  }
  picks_->rollback(checkpoint);
  planner_.record_drafting(std::chrono::steady_clock::now() - start, offers_.size());
}

// Forced tokens are sure to be accepted, so they need no plan, and are picked as with no drafts.
void Drafts::draft_forced() try {
  while (drafts_.size() < limit_) {
    const std::optional<Token> token = picks_->forced_token(row_size_);
    if (!token) {
      return;
    }
    Picked picked = {.token = *token};
    picks_->advance(picked);
    drafts_.push_back(*token);
  }
} catch (const InputError&) {
  limit_ = 0;  // Should the target get here, its own pick will fail.
}

void Drafts::clear() {
  limit_ = 0;
  drafts_.clear();
  offers_.clear();
}

Picked Drafts::verify(std::size_t index, Logits logits) {
  if (index >= offers_.size()) {
    return picks_->pick(logits);
  }
  const Offer& offer = offers_[index];
  if (speculation_.mode == DraftMode::rejection) {
    const PickContext context = picks_->context_for(logits);
    const Weights target = picks_->sampler().weights(logits, context);
    return picks_->take(accept_or_replace(offer.token, offer.weights, target, rng(context)),
                        logits);
  }
  Picked picked = picks_->pick(logits);
  planner_.record_outcome(offer.evidence, picked.token == offer.token);
  return picked;
}

bool Drafts::wants_more() const {
  return drafts_.size() < limit_ && (!speculation_.adapts || planner_.worth_drafting());
}

void Drafts::offer(Logits logits) {
  if (logits.size() != row_size_) {
    throw InputError("the drafter's rows have " + std::to_string(logits.size()) +
                     " logits, and the target's " + std::to_string(row_size_));
  }
  if (drafts_.size() >= limit_) {
    return;
  }
  Offer offer;
  try {
    offer = pick_draft(logits);
  } catch (const InputError&) {
    // A row with NaN or a bad size is still an error. If the row only has no candidate, or a
    // constraint threw, just stop drafting: should the target get here, its own pick will fail.
    sampling::check_size(logits);
    sampling::check_values(logits);
    limit_ = 0;
    return;
  }
  consider(std::move(offer));
}

Drafts::Offer Drafts::pick_draft(Logits logits) {
  const Sampler& sampler = picks_->sampler();
  const PickContext context = picks_->context_for(logits);
  Offer offer = {.evidence = DraftPlanner::kFromLogits};
  switch (speculation_.mode) {
    case DraftMode::match:
      offer.token = shared_->greedy_sampler().pick(logits, context);
      break;
    case DraftMode::coupled:
      offer.token = sampler.pick(logits, context);
      break;
    case DraftMode::rejection:
      offer.weights = sampler.weights(logits, context);
      offer.token = draw_draft(offer.weights, rng(context));
      break;
  }
  return offer;
}

void Drafts::offer(Token token, std::size_t evidence) {
  // The target could never pick it, and a constraint must not be advanced past what it forbids.
  if (drafts_.size() >= limit_ || !is_allowed(token)) {
    limit_ = 0;
    return;
  }
  consider({.token = token, .evidence = evidence, .weights = {{.token = token, .weight = 1}}});
}

bool Drafts::is_allowed(Token token) {
  try {
    return picks_->allows_next(token, row_size_);
  } catch (const InputError&) {
    return false;
  }
}

void Drafts::consider(Offer offer) {
  Picked picked = {.token = offer.token};
  const bool admitted = !speculation_.adapts || planner_.admit(offer.evidence);
  offers_.push_back(std::move(offer));
  if (admitted) {
    drafts_.push_back(picked.token);
    try {
      picks_->advance(picked);
    } catch (const InputError&) {
      limit_ = 0;
    }
  }
  if (!admitted || picked.ends) {
    limit_ = 0;
  }
}

sampling::RandomStreams Drafts::rng(const PickContext& context) const {
  return {.seed = picks_->sampler().seed(),
          .position = static_cast<std::uint32_t>(context.history->size()),
          .choice = context.choice};
}

}  // namespace decoding
}  // namespace nextok
