#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "runtime/native/layers/feed_forward.h"

namespace nextok::runtime::native {

// A mixture of experts: each token goes through the few feed-forward layers that a router scores
// highest. The weights of an expert that no token chose are not read.
struct Experts {
  struct Expert {
    Matrix gate;
    Matrix up;
    Matrix down;
  };

  Projection router = {};
  std::vector<Expert> experts = {};
  std::size_t chosen = 0;  // For each token.
  // Whether the router's softmax is over the chosen experts, or over all.
  bool renormalises = true;

  // An expert that every token goes through, weighted by the sigmoid of `shared_gate`'s one output.
  std::optional<FeedForward> shared = {};
  Projection shared_gate = {};

  void run(Pass& pass) const;
};

struct Route {
  std::size_t expert = 0;
  float weight = 0;
};

// Fills `routes` with the experts of the highest scores, best first. The lower index wins a tie.
void route(std::span<const float> scores, bool renormalises, std::span<Route> routes);

}  // namespace nextok::runtime::native
