#include "sampling/picker.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "nextok/error.h"
#include "sampling/draw/gumbel.h"
#include "sampling/filters/fast_path.h"
#include "sampling/filters/mass.h"
#include "sampling/filters/typical.h"
#include "sampling/logprobs/softmax.h"
#include "sampling/row/ranked.h"
#include "sampling/row/score_row.h"

namespace nextok::sampling {
namespace {

// Survivors in up to this many blocks are sorted. Even if the blocks are full of them, that costs
// little more than a histogram.
constexpr std::size_t kMaxListedBlocks = 256;

// The filters and the draw for one row. When few candidates survive, they are in the sorted list
// `listed_`. Otherwise that list is empty, and the others are dropped from the row itself.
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

  // Without `keep_survivors`, this may find the token without ever finding the survivors.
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
    const Uniform uniform = pick_->rng.uniform(Stream::cdf);
    if (listed_.empty()) {
      const MassHistogram masses(*row_, score_of(best_), temperature_);
      return token_of(masses.find(uniform.share_of(masses.total())).rank);
    }
    const RunningSums sums = running_sums(*row_, listed_, score_of(best_), temperature_);
    return token_of(listed_[first_above(sums, uniform.share_of(sums.back()))]);
  }

  // Runs the filters. With `token_is_enough`, it may instead return the token that the cdf draw
  // would give, if that is cheaper to find.
  std::optional<Token> filter(bool token_is_enough) {
    if (chain_->is_greedy) {
      list(top_k(*row_, 1));
      return std::nullopt;
    }
    const bool dynatemp_first = chain_->dynamic && chain_->settings.temperature_first;
    const bool dynatemp_last = chain_->dynamic && !dynatemp_first;
    if (dynatemp_first) {
      best_ = top_k(*row_, 1).front();
      temperature_ = filter_temperature_ = chain_->dynamic->of(totals(1));
    }
    if (chain_->top_n_sigma > 0) {
      const float best = score_of(top_k(*row_, 1).front());
      const double reach = double{chain_->top_n_sigma} * deviation_of(*row_, best);
      row_->drop_below(last_rank_of(score_floor(best, -reach)));
    }
    const bool xtc_applies = chain_->xtc_applies(pick_->rng);
    const bool draw_is_next = !xtc_applies && !dynatemp_last && temperature_ > 0;
    if (const auto token = truncate(token_is_enough && draw_is_next, !dynatemp_first)) {
      return token;
    }
    if (xtc_applies) {
      run_xtc();
    }
    if (dynatemp_last) {
      temperature_ = chain_->dynamic->of(totals(1));
    }
    if (temperature_ == 0) {
      list(best_survivors(1).first(1));
    }
    return std::nullopt;
  }

  // The functions below need filter() to have found the survivors.
  [[nodiscard]] float temperature() const { return temperature_ == 0 ? 1 : temperature_; }

  // The best `count` survivors or more; all of them if there are fewer.
  Ranked best_survivors(std::size_t count) {
    return listed_.empty() ? top_k(*row_, count) : listed_;
  }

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

  // Runs top_k, typical_p, top_p and min_p. The fast path reads its temperatures from the chain, so
  // it cannot follow a dynamic temperature.
  std::optional<Token> truncate(bool token_is_enough, bool allow_fast_path) {
    // A top_k that keeps the whole row would only have it sorted for nothing.
    if (chain_->top_k != 0 && chain_->top_k < row_->size()) {
      list(filter_list(top_k(*row_, chain_->top_k)));
      return std::nullopt;
    }
    if (chain_->has_typical_p()) {
      keep_typical(*row_, chain_->settings.typical_p, filter_temperature_);
    }
    const FastPathResult result =
        allow_fast_path ? try_fast_path(*row_, *pick_, token_is_enough) : FastPathResult{};
    if (result.token) {
      return result.token;
    }
    if (!result.survivors.empty()) {
      list(result.survivors);
      return std::nullopt;
    }
    best_ = top_k(*row_, 1).front();
    return filter_row(token_is_enough);
  }

  // XTC ("exclude top choices") drops the tokens that reach its threshold, except the last of them.
  void run_xtc() {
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
      row_->drop_top(head[last - 1]);
    }
  }

  // Runs typical_p, top_p and min_p on a list of all remaining candidates.
  [[nodiscard]] Ranked filter_list(Ranked ranked) const {
    if (chain_->has_typical_p()) {
      ranked = typical_survivors(*row_, ranked, chain_->settings.typical_p, filter_temperature_);
    }
    const float best = score_of(ranked.front());
    if (chain_->has_top_p()) {
      const RunningSums sums = running_sums(*row_, ranked, best, filter_temperature_);
      ranked = ranked.first(first_above(sums, nucleus_mass(chain_->top_p, sums.back()) - 1) + 1);
    }
    return ranked.first(count_reaching(ranked, chain_->min_p_floor(best, filter_temperature_)));
  }

  // Runs top_p and min_p on the whole row.
  std::optional<Token> filter_row(bool token_is_enough) {
    const float best = score_of(best_);
    Rank cut = last_rank_of(chain_->min_p_floor(best, filter_temperature_));
    if (chain_->has_top_p()) {
      const MassHistogram masses(*row_, best, filter_temperature_);
      const auto last = masses.find(nucleus_mass(chain_->top_p, masses.total()) - 1);
      if (token_is_enough && last.rank >= cut && temperature_ == filter_temperature_) {
        const Uniform uniform = pick_->rng.uniform(Stream::cdf);
        return token_of(masses.find(uniform.share_of(last.running_sum)).rank);
      }
      cut = std::max(cut, last.rank);
    }
    // If most blocks have no survivor, the others seldom have many, so a list is cheaper.
    if (row_->blocks_reaching(score_of(cut)) <= std::min(row_->blocks() / 2, kMaxListedBlocks)) {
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

// Fills `capture` for the token that choose(picker) returns. Raw logprobs come first, because the
// picker applies masks and penalties to the row.
template <class Choose>
Token capture_for(const Kernels& kernels, const Pick& pick, const LogprobCapture& capture,
                  const Choose& choose) {
  ScoreRow row(kernels, pick.logits);
  if (capture.best_logit != nullptr) {
    *capture.best_logit = row.highest_bound();
  }
  std::optional<Softmax> raw;
  if (capture.raw != nullptr) {
    const Ranked best = top_k(row, std::max<std::size_t>(capture.alternatives, 2));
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
