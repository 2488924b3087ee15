#include "sampling/filters/xtc.h"

#include <algorithm>

#include "sampling/filters/mass.h"
#include "sampling/filters/tail.h"

namespace nextok::sampling {
namespace {

// The index of the last top choice, or 0 if there is none.
std::size_t last_top_choice(RunningSums sums, double threshold, std::uint64_t total) {
  const std::uint64_t least = top_choice_weight(threshold, total);
  std::size_t last = 0;
  while (last + 1 < sums.size() && sums.front() >= least && sums[last + 1] - sums[last] >= least) {
    ++last;
  }
  return last;
}

// The best candidates, through the last top choice.
Ranked top_choices(ScoreRow& row, double threshold, float temperature) {
  TailBounds bounds(row, temperature);
  while (const std::optional<Head> head = bounds.next()) {
    const std::size_t last = last_top_choice(head->sums, threshold, head->total().low);
    if (last + 1 < head->ranked.size() &&
        last == last_top_choice(head->sums, threshold, head->total().high)) {
      return head->ranked.first(last + 1);
    }
  }
  const float best = score_of(bounds.best());
  const Totals all = totals_of(row, best, temperature);
  const std::uint64_t least = top_choice_weight(threshold, all.mass);
  const Ranked head =
      top_k(row, least == 0 ? all.count : std::min<std::size_t>(all.mass / least, all.count));
  const RunningSums sums = running_sums(row, head, best, temperature);
  return head.first(last_top_choice(sums, threshold, all.mass) + 1);
}

}  // namespace

Ranked xtc_survivors(const ScoreRow& row, Ranked candidates, double threshold, float temperature) {
  const RunningSums sums = running_sums(row, candidates, score_of(candidates.front()), temperature);
  return candidates.subspan(last_top_choice(sums, threshold, sums.back()));
}

Rank drop_top_choices(ScoreRow& row, double threshold, float temperature) {
  const Ranked choices = top_choices(row, threshold, temperature);
  if (choices.size() > 1) {
    row.drop_top(choices[choices.size() - 2]);
  }
  return choices.back();
}

}  // namespace nextok::sampling
