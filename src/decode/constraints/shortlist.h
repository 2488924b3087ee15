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

// Finds the best few tokens that a constraint allows, by testing candidates in rank order. If the
// sampler's first filter keeps the best k, then a mask of those k gives the same pick, weights and
// policy logprobs as the constraint's full mask.
class Shortlist {
 public:
  // Erases the candidates that the constraint forbids.
  using Sift = std::function<void(std::vector<Token>& candidates)>;

  // Null if the settings let a token beyond the first few have any effect.
  static std::unique_ptr<const Shortlist> of(const Sampler& sampler);

  Shortlist(Sampler sampler, std::size_t wanted);

  // Returns nothing if so few of the best tokens pass `sift` that the full mask is cheaper.
  [[nodiscard]] std::optional<std::vector<Token>> find(Logits logits, const PickContext& context,
                                                       const Sift& sift) const;

 private:
  // One attempt. Its sampler, made on first use, lists the best candidates: it has the request's
  // bias and penalties, and no filter but top_k.
  struct Round {
    std::once_flag made;
    std::optional<Sampler> ranking;
  };

  Sampler sampler_;
  std::size_t wanted_;
  mutable std::array<Round, 3> rounds_;  // Each lists more than the one before.
};

}  // namespace nextok::decoding
