#include "sampling/picker.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "nextok/error.h"
#include "sampling/draw/cdf.h"
#include "sampling/draw/gumbel.h"
#include "sampling/filters/mass.h"
#include "sampling/filters/top_p.h"
#include "sampling/filters/typical.h"
#include "sampling/filters/xtc.h"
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
    if (listed_.empty()) {
      return draw_cdf(*row_, uniform(), temperature_);
    }
    const RunningSums sums = running_sums(*row_, listed_, score_of(best_), temperature_);
    return token_of(listed_[first_above(sums, uniform().share_of(sums.back()))]);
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
    if (const auto token = truncate(token_is_enough && draw_is_next)) {
      return token;
    }
    if (xtc_applies) {
      run_xtc();
    }
    if (dynatemp_last) {
      if (token_is_enough && listed_.empty()) {
        if (const auto token = try_dynamic_draw(*row_, uniform(), *chain_->dynamic)) {
          return token;
        }
      }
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

  [[nodiscard]] Uniform uniform() const { return pick_->rng.uniform(Stream::cdf); }

  [[nodiscard]] Totals totals(float temperature) const {
    return listed_.empty() ? totals_of(*row_, score_of(best_), temperature)
                           : totals_of(*row_, listed_, temperature);
  }

  // Runs top_k, typical_p, top_p and min_p.
  std::optional<Token> truncate(bool token_is_enough) {
    // A top_k that keeps the whole row would only have it sorted for nothing.
    if (chain_->top_k != 0 && chain_->top_k < row_->size()) {
      return truncate_top_k(token_is_enough);
    }
    if (chain_->has_typical_p()) {
      const double typical_p = chain_->settings.typical_p;
      if (const Ranked band = try_typical_survivors(*row_, typical_p, filter_temperature_);
          !band.empty()) {
        list(top_p_and_min_p(band));
        return std::nullopt;
      }
      keep_typical(*row_, typical_p, filter_temperature_);
    }
    if (chain_->has_top_p()) {
      return take(find_nucleus(*row_, nucleus_request(token_is_enough)));
    }
    if (token_is_enough && !chain_->has_min_p()) {
      return draw_cdf(*row_, uniform(), temperature_);
    }
    cut_row(top_k(*row_, 1).front(), 0);
    return std::nullopt;
  }

  std::optional<Token> truncate_top_k(bool token_is_enough) {
    if (chain_->has_top_p() && !chain_->has_typical_p()) {
      const Nucleus nucleus = try_nucleus_of_top_k(*row_, nucleus_request(token_is_enough));
      if (nucleus.is_settled()) {
        return take(nucleus);
      }
    }
    Ranked ranked = top_k(*row_, chain_->top_k);
    if (chain_->has_typical_p()) {
      ranked = typical_survivors(*row_, ranked, chain_->settings.typical_p, filter_temperature_);
    }
    list(top_p_and_min_p(ranked));
    return std::nullopt;
  }

  [[nodiscard]] NucleusRequest nucleus_request(bool token_is_enough) const {
    return {.chain = chain_,
            .filter_temperature = filter_temperature_,
            .draw_temperature = temperature_,
            .uniform = token_is_enough ? std::optional(uniform()) : std::nullopt};
  }

  std::optional<Token> take(const Nucleus& nucleus) {
    if (!nucleus.survivors.empty()) {
      list(nucleus.survivors);
    } else if (!nucleus.token) {
      cut_row(nucleus.best, nucleus.last);
    }
    return nucleus.token;
  }

  void run_xtc() {
    const double threshold = chain_->settings.xtc_threshold;
    if (listed_.empty()) {
      best_ = drop_top_choices(*row_, threshold, filter_temperature_);
    } else {
      list(xtc_survivors(*row_, listed_, threshold, filter_temperature_));
    }
  }

  // `ranked` has all the candidates that are left.
  [[nodiscard]] Ranked top_p_and_min_p(Ranked ranked) const {
    const float best = score_of(ranked.front());
    if (chain_->has_top_p()) {
      const RunningSums sums = running_sums(*row_, ranked, best, filter_temperature_);
      ranked = ranked.first(first_above(sums, nucleus_mass(chain_->top_p, sums.back()) - 1) + 1);
    }
    return ranked.first(count_reaching(ranked, chain_->min_p_floor(best, filter_temperature_)));
  }

  // Keeps the row's candidates from `best` through `last`, as far as min_p allows.
  void cut_row(Rank best, Rank last) {
    best_ = best;
    const Rank cut =
        std::max(last, last_rank_of(chain_->min_p_floor(score_of(best), filter_temperature_)));
    // If most blocks have no survivor, the others seldom have many, so a list is cheaper.
    if (row_->blocks_reaching(score_of(cut)) <= std::min(row_->blocks() / 2, kMaxListedBlocks)) {
      const Ranked reaching = between(*row_, score_of(cut), kInfinity);
      listed_ = Ranked(reaching.begin(), std::ranges::upper_bound(reaching, cut, std::greater()));
    } else {
      row_->drop_below(cut);
    }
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
