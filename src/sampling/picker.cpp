#include "sampling/picker.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "nextok/error.h"
#include "sampling/draw/gumbel.h"
#include "sampling/filters/mass_histogram.h"
#include "sampling/filters/shortcut.h"
#include "sampling/filters/totals.h"
#include "sampling/filters/typical.h"
#include "sampling/logprobs/softmax.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"
#include "sampling/row/top.h"

namespace nextok::sampling {
namespace {

// Were these blocks full of survivors, sorting them would still cost little more than a histogram.
constexpr std::size_t kMostListedBlocks = 256;

// The filters and the draw for one row. Survivors are held as a list when they are few, and
// otherwise as the row itself with the other candidates dropped.
class Picker {
 public:
  Picker(ScoreRow& row, const Pick& pick)
      : row_(&row),
        pick_(&pick),
        chain_(pick.chain),
        temperature_(chain_->temperature),
        filter_temperature_(chain_->filter_temperature) {
    row.adjust(pick);
  }

  // May skip finding the survivors, unless they are wanted afterwards.
  Token draw(bool keep_survivors) {
    const bool cdf = chain_->settings.draw == Draw::cdf;
    if (const std::optional<Token> token = filter(cdf && !keep_survivors)) {
      return *token;
    }
    if (listed_.size() == 1) {
      return token_of(listed_.front());
    }
    if (!cdf) {
      return listed_.empty() ? draw_gumbel(*pick_, *row_, best_, temperature_)
                             : draw_gumbel(*pick_, listed_, temperature_);
    }
    const Uniform uniform = pick_->dice.roll(Stream::cdf);
    if (listed_.empty()) {
      const MassHistogram masses(*row_, score_of(best_), temperature_);
      return token_of(masses.find(uniform.share_of(masses.total())).rank);
    }
    const RunningSums sums = running_sums(*row_, listed_, score_of(best_), temperature_);
    return token_of(listed_[first_above(sums, uniform.share_of(sums.back()))]);
  }

  // Finds the survivors, or else returns the cdf draw's token if that is enough and comes cheaper.
  std::optional<Token> filter(bool token_is_enough) {
    if (chain_->greedy()) {
      list(top(*row_, 1));
      return std::nullopt;
    }
    const bool heats_first = chain_->dynamic && chain_->settings.temperature_first;
    const bool heats_last = chain_->dynamic && !heats_first;
    if (heats_first) {
      best_ = top(*row_, 1).front();
      temperature_ = filter_temperature_ = chain_->dynamic->of(totals(1));
    }
    if (chain_->top_n_sigma > 0) {
      const float best = score_of(top(*row_, 1).front());
      const double reach = double{chain_->top_n_sigma} * deviation_of(*row_, best);
      row_->drop_below(last_rank_of(score_floor(best, -reach)));
    }
    const bool excludes = chain_->xtc_applies(pick_->dice);
    const bool draw_is_next = !excludes && !heats_last && temperature_ > 0;
    if (const auto token = truncate(token_is_enough && draw_is_next, !heats_first)) {
      return token;
    }
    if (excludes) {
      exclude_top_choices();
    }
    if (heats_last) {
      temperature_ = chain_->dynamic->of(totals(1));
    }
    if (temperature_ == 0) {
      list(best_survivors(1).first(1));
    }
    return std::nullopt;
  }

  // The rest are for after the survivors are found.
  [[nodiscard]] float temperature() const { return temperature_ == 0 ? 1 : temperature_; }

  // At least `count` of them, if there are so many.
  Ranked best_survivors(std::size_t count) { return listed_.empty() ? top(*row_, count) : listed_; }

  [[nodiscard]] float surviving_score(Token token) const {
    const auto id = static_cast<std::size_t>(token);
    const float score = row_->read(id / kBlock)[id % kBlock];
    const Rank rank = rank_of(score, id);
    return listed_.empty() || (rank >= listed_.back() && rank <= best_) ? score : kNoCandidate;
  }

  // Fills all but `out.logprob`.
  Softmax describe(std::size_t alternatives, Logprobs& out) {
    const Softmax softmax = listed_.empty() ? Softmax(*row_, score_of(best_), temperature())
                                            : Softmax(*row_, listed_, temperature());
    softmax.describe(best_survivors(std::max<std::size_t>(alternatives, 2)), alternatives, out);
    return softmax;
  }

 private:
  void list(Ranked survivors) {
    listed_ = survivors;
    best_ = survivors.front();
  }

  [[nodiscard]] Totals totals(float temperature) const {
    return listed_.empty() ? totals_of(*row_, score_of(best_), temperature)
                           : totals_of(*row_, listed_, temperature);
  }

  // From top_k to min_p. The shortcut goes by the chain's temperatures, so they must be ours.
  std::optional<Token> truncate(bool token_is_enough, bool may_shortcut) {
    // A top_k that keeps the whole row would only have it sorted for nothing.
    if (chain_->top_k != 0 && chain_->top_k < row_->size()) {
      list(filtered(top(*row_, chain_->top_k)));
      return std::nullopt;
    }
    if (chain_->has_typical_p()) {
      keep_typical(*row_, chain_->settings.typical_p, filter_temperature_);
    }
    const Settled settled =
        may_shortcut ? settle_by_bounds(*row_, *pick_, token_is_enough) : Settled{};
    if (settled.token) {
      return settled.token;
    }
    if (!settled.survivors.empty()) {
      list(settled.survivors);
      return std::nullopt;
    }
    best_ = top(*row_, 1).front();
    return filter_row(token_is_enough);
  }

  // XTC.
  void exclude_top_choices() {
    const double threshold = chain_->settings.xtc_threshold;
    const Totals all = totals(filter_temperature_);
    const std::uint64_t least = top_choice_weight(threshold, all.mass);
    const std::size_t most =
        least == 0 ? all.count : std::min<std::size_t>(all.mass / least, all.count);
    const Ranked head = best_survivors(most).first(most);
    const RunningSums sums = running_sums(*row_, head, score_of(best_), filter_temperature_);
    std::size_t last = 0;
    while (last + 1 < head.size() && sums.front() >= least &&
           sums[last + 1] - sums[last] >= least) {
      ++last;
    }
    if (!listed_.empty()) {
      list(listed_.subspan(last));
    } else if (last > 0) {
      best_ = head[last];
      row_->drop_down_to(head[last - 1]);
    }
  }

  // typical_p, top_p and min_p, on all the candidates that are left.
  [[nodiscard]] Ranked filtered(Ranked ranked) const {
    if (chain_->has_typical_p()) {
      ranked = typical_of(*row_, ranked, chain_->settings.typical_p, filter_temperature_);
    }
    const float best = score_of(ranked.front());
    if (chain_->has_top_p()) {
      const RunningSums sums = running_sums(*row_, ranked, best, filter_temperature_);
      ranked = ranked.first(first_above(sums, nucleus_mass(chain_->top_p, sums.back()) - 1) + 1);
    }
    return ranked.first(count_reaching(ranked, chain_->min_p_floor(best, filter_temperature_)));
  }

  std::optional<Token> filter_row(bool token_is_enough) {
    const float best = score_of(best_);
    Rank cut = last_rank_of(chain_->min_p_floor(best, filter_temperature_));
    if (chain_->has_top_p()) {
      const MassHistogram masses(*row_, best, filter_temperature_);
      const auto last = masses.find(nucleus_mass(chain_->top_p, masses.total()) - 1);
      if (token_is_enough && last.rank >= cut && temperature_ == filter_temperature_) {
        const Uniform uniform = pick_->dice.roll(Stream::cdf);
        return token_of(masses.find(uniform.share_of(last.running_sum)).rank);
      }
      cut = std::max(cut, last.rank);
    }
    // Where most blocks have no survivor, the others seldom have many, and a list is the cheaper.
    if (row_->blocks_reaching(score_of(cut)) <= std::min(row_->blocks() / 2, kMostListedBlocks)) {
      const Ranked reaching = between(*row_, score_of(cut), kInfinity);
      listed_ = Ranked(reaching.begin(), std::ranges::upper_bound(reaching, cut, std::greater()));
    } else {
      row_->drop_below(cut);
    }
    return std::nullopt;
  }

  ScoreRow* row_;
  const Pick* pick_;
  const Chain* chain_;
  float temperature_;
  float filter_temperature_;
  Rank best_ = 0;
  Ranked listed_;
};

// Captures for the token that choose(picker) returns. The raw row is described first, since the
// picker adjusts it.
template <class Choose>
Token capture_for(const Kernels& kernels, const Pick& pick, const LogprobCapture& capture,
                  const Choose& choose) {
  ScoreRow row(kernels, pick.logits);
  if (capture.best_logit != nullptr) {
    *capture.best_logit = row.highest_bound();
  }
  std::optional<Softmax> raw;
  if (capture.raw != nullptr) {
    const Ranked best = top(row, std::max<std::size_t>(capture.alternatives, 2));
    raw.emplace(row, score_of(best.front()), 1.0F)
        .describe(best, capture.alternatives, *capture.raw);
  }
  Picker picker(row, pick);
  const Token token = choose(picker);
  if (raw) {
    capture.raw->logprob = raw->logprob(pick.logits[static_cast<std::size_t>(token)]);
  }
  if (capture.policy != nullptr) {
    const float score = picker.surviving_score(token);
    capture.policy->logprob = picker.describe(capture.alternatives, *capture.policy).logprob(score);
  }
  return token;
}

}  // namespace

Token pick_token(const Kernels& kernels, const Pick& pick, const LogprobCapture& capture) {
  return capture_for(kernels, pick, capture,
                     [&](Picker& picker) { return picker.draw(capture.policy != nullptr); });
}

void score_token(const Kernels& kernels, const Pick& pick, Token token,
                 const LogprobCapture& capture) {
  if (token < 0 || std::cmp_greater_equal(token, pick.logits.size())) {
    throw InputError("token " + std::to_string(token) + " is outside the vocabulary of " +
                     std::to_string(pick.logits.size()) + " tokens");
  }
  capture_for(kernels, pick, capture, [&](Picker& picker) {
    if (capture.policy != nullptr) {
      picker.filter(false);
    }
    return token;
  });
}

std::vector<TokenLogprob> list_survivors(const Kernels& kernels, const Pick& pick) {
  ScoreRow row(kernels, pick.logits);
  Picker picker(row, pick);
  picker.filter(false);
  Logprobs all;
  picker.describe(row.size(), all);
  return std::move(all.top);
}

std::vector<TokenWeight> list_weights(const Kernels& kernels, const Pick& pick) {
  ScoreRow row(kernels, pick.logits);
  Picker picker(row, pick);
  picker.filter(false);
  const Ranked survivors = picker.best_survivors(row.size());
  const RunningSums sums =
      running_sums(row, survivors, score_of(survivors.front()), picker.temperature());
  std::vector<TokenWeight> weights(survivors.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = {.token = token_of(survivors[i]), .weight = sums[i] - (i == 0 ? 0 : sums[i - 1])};
  }
  return weights;
}

}  // namespace nextok::sampling
