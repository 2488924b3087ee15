#include "decode/speculation/draft_planner.h"

#include <algorithm>

namespace nextok::decoding {
namespace {

// A drafter that does not pay is tried again after this many steps, since text changes.
constexpr std::size_t kRetryAfter = 48;
// Drafting that costs less than this share of a pass is done just to watch its outcome.
constexpr double kNegligibleCost = 0.01;

template <class Value>
void move_toward(Value& estimate, Value sample, double share) {
  estimate += (sample - estimate) * share;
}

}  // namespace

void DraftPlanner::begin_window(std::size_t sequences) {
  sequences_ = static_cast<double>(sequences);
  admitted_ = 0;
  survival_ = 1;
  expected_tokens_ = 1;
  ++idle_windows_;
}

bool DraftPlanner::worth_drafting() const {
  if (plain_pass_.count() == 0) {
    return false;  // Costs are measured against a pass with no drafts.
  }
  return draft_cost_ < kNegligibleCost || (admitted_ == 0 && idle_windows_ > kRetryAfter) ||
         pays(acceptance_[last_level_], row_cost_ + draft_cost_);
}

bool DraftPlanner::admit(std::size_t evidence) {
  last_level_ = level_of(evidence);
  if (!pays(acceptance_[last_level_], row_cost_)) {
    return false;
  }
  ++admitted_;
  survival_ *= acceptance_[last_level_];
  expected_tokens_ += survival_;
  return true;
}

void DraftPlanner::record_outcome(std::size_t evidence, bool accepted) {
  move_toward(acceptance_[level_of(evidence)], accepted ? 1.0 : 0.0, 0.08);
}

void DraftPlanner::record_drafting(Seconds time, std::size_t offers) {
  idle_windows_ = 0;
  if (offers == 0 || plain_pass_.count() == 0) {
    return;
  }
  // A call may also catch up on a whole prompt, so one sample can at most double the estimate.
  const double sample = time / plain_pass_ / static_cast<double>(offers);
  move_toward(draft_cost_, std::min(sample, 2 * draft_cost_ + kDefaultRowCost),
              sample < draft_cost_ ? 0.6 : 0.3);
}

void DraftPlanner::record_pass(Seconds time, std::size_t drafts) {
  // A batched pass also holds other sequences' drafts, so it does not show what one draft costs.
  if (sequences_ > 1 && drafts != 0) {
    return;
  }
  time /= shared_pass();
  if (plain_pass_.count() == 0) {
    plain_pass_ = drafts == 0 ? time : Seconds{};
  } else if (drafts == 0) {
    // A pass is slowed by chance far more often than it is sped up.
    move_toward(plain_pass_, std::min(time, 1.5 * plain_pass_), time < plain_pass_ ? 0.3 : 0.1);
    // Drift back to the default. An estimate that is too high by chance would stop all drafts, and
    // so would never be measured again.
    move_toward(row_cost_, kDefaultRowCost, 0.005);
  } else {
    const double sample = (time / plain_pass_ - 1) / static_cast<double>(drafts);
    move_toward(row_cost_, std::clamp(sample, 0.0, 2 * row_cost_ + 0.1), 0.2);
  }
}

std::size_t DraftPlanner::level_of(std::size_t evidence) {
  constexpr std::array<std::size_t, kLevels - 1> kLeast = {1, 2, 3, 4, 6, 10};
  return static_cast<std::size_t>(std::ranges::upper_bound(kLeast, evidence) - kLeast.begin());
}

bool DraftPlanner::pays(double acceptance, double cost) const {
  // Every sequence waits for a draft, so its cost counts against this one's share of the pass.
  const double time =
      shared_pass() / sequences_ + static_cast<double>(admitted_) * (row_cost_ + draft_cost_);
  return survival_ * acceptance * time > cost * expected_tokens_;
}

}  // namespace nextok::decoding
