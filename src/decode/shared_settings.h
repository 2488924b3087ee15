#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "decode/constraints/shortlist.h"
#include "decode/text/phrase_set.h"
#include "nextok/decode/request.h"
#include "nextok/sampling/sampler.h"
#include "sampling/penalties/dry.h"

namespace nextok::decoding {

// The sampler and the tables that depend only on a request's settings and vocabulary. They can take
// megabytes, so all choices of a request share them. It is thread-safe.
class SharedSettings {
 public:
  // Throws SettingError.
  explicit SharedSettings(const DecodeRequest& request);

  [[nodiscard]] const Sampler& sampler() const { return sampler_; }
  // The same bias and penalties, at temperature 0.
  [[nodiscard]] const Sampler& greedy_sampler() const;
  // Null if the settings need each constraint's full mask.
  [[nodiscard]] const Shortlist* shortlist() const { return shortlist_.get(); }
  // Null if there are no banned_strings.
  [[nodiscard]] const PhraseSet* banned_phrases() const { return banned_phrases_.get(); }

  // The tokens that end a reply, sorted.
  [[nodiscard]] std::span<const Token> ending_tokens() const { return ending_tokens_; }
  // One line for each setting that is not applied.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::vector<std::string> warnings_;
  std::shared_ptr<const sampling::BreakerTable> breakers_;  // Null if DRY is off.
  Sampler sampler_;
  std::unique_ptr<const Shortlist> shortlist_;
  std::unique_ptr<const PhraseSet> banned_phrases_;
  std::vector<Token> ending_tokens_;
  mutable std::once_flag greedy_made_;
  mutable std::optional<Sampler> greedy_;
};

// The same request, with logprob_level lowered to `summary` if it was `tokens`.
DecodeRequest without_records(DecodeRequest request);

}  // namespace nextok::decoding
