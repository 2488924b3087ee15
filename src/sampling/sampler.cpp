#include "nextok/sampling/sampler.h"

#include <limits>
#include <string>
#include <utility>

#include "base/float_mode.h"
#include "nextok/error.h"
#include "sampling/chain.h"
#include "sampling/picker.h"
#include "sampling/row/score_row.h"
#include "sampling/simd/kernels.h"

namespace nextok {
namespace {

std::shared_ptr<const sampling::Chain> make_chain(
    SamplingSettings settings, std::shared_ptr<const sampling::BreakerTable> breakers) {
  const base::DefaultFloatMode mode;
  return std::make_shared<const sampling::Chain>(std::move(settings), std::move(breakers));
}

std::uint32_t position_of(const PickContext& context) {
  if (context.position) {
    return *context.position;
  }
  if (context.history == nullptr) {
    throw InputError("a pick above temperature 0, or with XTC, needs a position or a history");
  }
  if (context.history->size() > std::numeric_limits<std::uint32_t>::max()) {
    throw InputError("position must be below 2^32, not " + std::to_string(context.history->size()));
  }
  return static_cast<std::uint32_t>(context.history->size());
}

sampling::RandomStreams rng_of(const sampling::Chain& chain, const PickContext& context) {
  return {.seed = chain.seed, .position = position_of(context), .choice = context.choice};
}

}  // namespace

Sampler::Sampler(SamplingSettings settings) : chain_(make_chain(std::move(settings), {})) {}

Sampler::Sampler(SamplingSettings settings, TokenSequences breakers)
    : chain_(make_chain(std::move(settings),
                        std::make_shared<const sampling::BreakerTable>(std::move(breakers)))) {}

Sampler Sampler::with_breaker_table(SamplingSettings settings,
                                    std::shared_ptr<const sampling::BreakerTable> breakers) {
  Sampler sampler({.seed = 0});
  sampler.chain_ = make_chain(std::move(settings), std::move(breakers));
  return sampler;
}

const TokenSequences& Sampler::breakers() const {
  static const TokenSequences none;
  return chain_->breakers ? chain_->breakers->sequences() : none;
}

const SamplingSettings& Sampler::settings() const { return chain_->settings; }

std::uint64_t Sampler::seed() const { return chain_->seed; }

void Sampler::check_vocabulary(std::size_t size) const { chain_->check_vocabulary(size); }

Token Sampler::pick(Logits logits, const PickContext& context,
                    const LogprobCapture& capture) const {
  const base::DefaultFloatMode mode;
  sampling::Pick pick = prepare(logits, context);
  if (chain_->needs_rng) {
    pick.rng = rng_of(*chain_, context);
  }
  return sampling::pick_token(sampling::active_kernels(), pick, capture);
}

std::vector<TokenLogprob> Sampler::survivors(Logits logits, const PickContext& context) const {
  const base::DefaultFloatMode mode;
  return sampling::list_survivors(sampling::active_kernels(), prepare(logits, context));
}

std::vector<TokenWeight> Sampler::weights(Logits logits, const PickContext& context) const {
  const base::DefaultFloatMode mode;
  return sampling::list_weights(sampling::active_kernels(), prepare(logits, context));
}

void Sampler::score(Token token, Logits logits, const PickContext& context,
                    const LogprobCapture& capture) const {
  const base::DefaultFloatMode mode;
  sampling::score_token(sampling::active_kernels(), prepare(logits, context), token, capture);
}

sampling::Pick Sampler::prepare(Logits logits, const PickContext& context) const {
  sampling::check_size(logits);
  chain_->check_vocabulary(logits.size());
  if (!context.mask.empty() && context.mask.size() != mask_words(logits.size())) {
    throw InputError("a mask for " + std::to_string(logits.size()) + " logits must have " +
                     std::to_string(mask_words(logits.size())) + " words, not " +
                     std::to_string(context.mask.size()));
  }
  if (chain_->dry.is_on() && !chain_->breakers) {
    refuse_text_breakers(chain_->settings);
  }
  sampling::Pick pick = {.chain = chain_.get(), .logits = logits, .mask = context.mask};
  if (chain_->has_xtc() && chain_->needs_rng) {
    pick.rng = rng_of(*chain_, context);  // XTC is random, so even the survivors need them.
  }
  if (const History* history = context.history) {
    if (history->counts_->windows() != chain_->windows) {
      throw InputError("the history was made for other penalty settings than the sampler's");
    }
    history->counts_->check_vocabulary(history->tokens(), logits.size());
    pick.counts = &history->counts_->pages();
    pick.history = history->tokens();
  }
  return pick;
}

void pick_batch(std::span<const BatchRow> rows, std::span<BatchPick> picks) {
  if (rows.size() != picks.size()) {
    throw InputError("a batch of " + std::to_string(rows.size()) +
                     " rows needs as many picks, not " + std::to_string(picks.size()));
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const BatchRow& row = rows[i];
    try {
      if (row.sampler == nullptr) {
        throw InputError("row " + std::to_string(i) + " of the batch has no sampler");
      }
      picks[i] = {.token = row.sampler->pick(row.logits, row.context, row.capture)};
    } catch (const Error&) {
      picks[i] = {.error = std::current_exception()};
    }
  }
}

void raw_logprobs(Logits logits, Token token, std::size_t alternatives, Logprobs& out) {
  static const Sampler plain({.seed = 0});
  plain.score(token, logits, {}, {.raw = &out, .alternatives = alternatives});
}

std::string_view simd_target() { return sampling::active_kernels().name; }

}  // namespace nextok
