#include "decode/shared_settings.h"

#include <algorithm>
#include <utility>

#include "decode/constraints/vocabulary_masks.h"
#include "decode/vocabulary/dry_breakers.h"
#include "decode/vocabulary/vocabulary_tables.h"

namespace nextok::decoding {
namespace {

std::shared_ptr<const sampling::BreakerTable> breakers_of(const DecodeRequest& request) {
  if (request.sampling.dry_multiplier == 0 || request.vocabulary.size() == 0) {
    return nullptr;
  }
  validate(request.sampling);
  return tokenize_breakers(request.sampling.dry_sequence_breakers, request.vocabulary);
}

// Policy logprobs describe the exact nucleus, so the pick must come from it too.
SamplingSettings sampling_of(const DecodeRequest& request, std::vector<std::string>& warnings) {
  validate(request.settings);
  SamplingSettings sampling = request.sampling;
  if (request.settings.logprob_level != LogprobLevel::off && sampling.top_p_prefilter > 0) {
    warnings.push_back("top_p_prefilter " + std::to_string(sampling.top_p_prefilter) +
                       " is not applied: logprobs need the exact top_p");
    sampling.top_p_prefilter = 0;
  }
  return sampling;
}

}  // namespace

SharedSettings::SharedSettings(const DecodeRequest& request)
    : breakers_(breakers_of(request)),
      sampler_(Sampler::with_breaker_table(sampling_of(request, warnings_), breakers_)),
      shortlist_(Shortlist::of(sampler_)),
      ending_tokens_(request.settings.stop_token_ids) {
  if (!request.settings.ignore_eos) {
    const auto& end_tokens = VocabularyTables::of(request.vocabulary).end_tokens;
    ending_tokens_.insert(ending_tokens_.end(), end_tokens.begin(), end_tokens.end());
  }
  std::ranges::sort(ending_tokens_);
  if (!request.settings.banned_strings.empty()) {
    check_has_vocabulary(request, true, "banned_strings");
    banned_phrases_ = std::make_unique<const PhraseSet>(request.settings.banned_strings);
  }
}

const Sampler& SharedSettings::greedy_sampler() const {
  std::call_once(greedy_made_, [this] {
    SamplingSettings settings = sampler_.settings();
    settings.temperature = 0;
    settings.dynatemp_range = 0;
    greedy_ = Sampler::with_breaker_table(std::move(settings), breakers_);
  });
  return greedy_.value();
}

DecodeRequest without_records(DecodeRequest request) {
  DecodeSettings& settings = request.settings;
  settings.logprob_level = std::min(settings.logprob_level, LogprobLevel::summary);
  settings.top_logprobs = 0;
  settings.reveal_reasoning = false;
  return request;
}

}  // namespace nextok::decoding
