#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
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

  // Null if the settings let a token beyond the first few have any effect.
  static std::unique_ptr<const Shortlist> of(const Sampler& sampler);

  Shortlist(Sampler sampler, std::size_t wanted);

  // Nothing if too few of the best tokens pass, so that the whole mask is the cheaper.
  [[nodiscard]] std::optional<std::vector<Token>> find(Logits logits, const PickContext& context,
                                                       const Sift& sift) const;

 private:
  // The request's bias and penalties, with no filter but top_k. It is made when first needed.
  struct Round {
    std::once_flag made;
    std::optional<Sampler> ranking;
  };

  Sampler sampler_;
  std::size_t wanted_;
  mutable std::array<Round, 3> rounds_;  // Each lists more than the one before.
};

}  // namespace nextok::decoding
