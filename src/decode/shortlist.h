#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "nextok/sampling/sampler.h"

namespace nextok::decoding {

// Finds the best few tokens that a constraint allows, by testing candidates in rank order. Where
// the chain begins by keeping the best k, a mask of those k gives the pick, the weights and the
// policy logprobs that the whole mask gives.
class Shortlist {
 public:
  using Sift = std::function<void(std::vector<Token>& candidates)>;

  // Nothing if the settings let a token beyond the first few have any effect.
  static std::optional<Shortlist> of(const SamplingSettings& settings);

  // Nothing if too few of the best tokens pass, so that the whole mask is the cheaper.
  [[nodiscard]] std::optional<std::vector<Token>> find(Logits logits, const PickContext& context,
                                                       const Sift& sift);

 private:
  Shortlist(SamplingSettings ranking, std::size_t wanted);

  SamplingSettings ranking_;  // The request's bias and penalties, with no filter.
  std::size_t wanted_;
  std::vector<Sampler> rounds_;  // Each lists more than the one before. Made when first needed.
};

}  // namespace nextok::decoding
