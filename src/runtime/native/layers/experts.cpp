#include "runtime/native/layers/experts.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/native/elementary.h"
#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {
namespace {

// The routes of a pass in the order of their experts, so that each expert multiplies one run of
// rows. A route's place in that order is its slot.
class Dispatch {
 public:
  Dispatch(std::span<const Route> routes, Pass& pass)
      : pass_(pass), slot_of_(routes.size()), route_in_(routes.size()), run_of_(routes.size()) {
    std::iota(route_in_.begin(), route_in_.end(), std::size_t{0});
    std::ranges::sort(route_in_, {},
                      [&](std::size_t index) { return std::pair(routes[index].expert, index); });
    for (std::size_t slot = 0; slot < routes.size(); ++slot) {
      const std::size_t expert = routes[route_in_[slot]].expert;
      if (runs_.empty() || runs_.back().expert != expert) {
        runs_.push_back({.expert = expert, .first_slot = slot});
      }
      ++runs_.back().slots;
      slot_of_[route_in_[slot]] = slot;
      run_of_[slot] = runs_.size() - 1;
    }
    while (pass.expert_linears.size() < runs_.size()) {
      pass.expert_linears.emplace_back(pass.kernels());
    }
  }

  [[nodiscard]] std::size_t slot_of(std::size_t route) const { return slot_of_[route]; }
  [[nodiscard]] std::size_t route_in(std::size_t slot) const { return route_in_[slot]; }

  // Multiplies source(slot) by products_of(expert, its first slot), with all experts in one loop.
  template <class Products, class Source>
  void project(const Products& products_of, const Source& source) {
    std::deque<Linear>& linears = pass_.expert_linears;
    std::vector<std::size_t> first_items;
    std::size_t items = 0;
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      linears[run].begin(runs_[run].slots, products_of(runs_[run].expert, runs_[run].first_slot));
      first_items.push_back(items);
      items += linears[run].plan(pass_.threads());
    }
    pass_.for_each(run_of_.size(), [&](std::size_t slot) {
      linears[run_of_[slot]].set_row(slot - runs_[run_of_[slot]].first_slot, source(slot));
    });
    pass_.pool().for_each(items, [&](std::size_t item) {
      const auto first = std::prev(std::ranges::upper_bound(first_items, item));
      linears[static_cast<std::size_t>(first - first_items.begin())].run_item(item - *first);
    });
  }

 private:
  struct Run {
    std::size_t expert = 0;
    std::size_t first_slot = 0;
    std::size_t slots = 0;
  };

  Pass& pass_;
  std::vector<std::size_t> slot_of_;
  std::vector<std::size_t> route_in_;
  std::vector<std::size_t> run_of_;
  std::vector<Run> runs_;
};

// Scores the experts, and starts the layer's output with the shared expert's, or with zeros.
void score_and_share(const Experts& layer, Pass& pass, Activations& scores) {
  if (!layer.shared) {
    pass.project_input({product(layer.router, scores)});
    pass.for_each_row([&](std::size_t row) { std::ranges::fill(pass.output()[row], 0.0F); });
    return;
  }
  const FeedForward& shared = *layer.shared;
  Activations& gates = pass.scratch(shared.gate.matrix.rows);
  Activations& ups = pass.scratch(shared.up.matrix.rows);
  Activations& weights = pass.scratch(1);
  pass.project_input({product(layer.router, scores), product(shared.gate, gates),
                      product(shared.up, ups), product(layer.shared_gate, weights)});
  shared.finish(pass, gates, ups);
  pass.for_each_row([&](std::size_t row) { scale(sigmoid(weights[row][0]), pass.output()[row]); });
}

}  // namespace

void route(std::span<const float> scores, bool renormalises, std::span<Route> routes) {
  // An insertion sort, which only a higher score can move up in.
  for (std::size_t expert = 0; expert < scores.size(); ++expert) {
    std::size_t place = std::min(expert, routes.size());
    for (; place != 0 && scores[expert] > scores[routes[place - 1].expert]; --place) {
      if (place != routes.size()) {
        routes[place] = routes[place - 1];
      }
    }
    if (place != routes.size()) {
      routes[place].expert = expert;
    }
  }
  const float best = scores[routes.front().expert];
  float total = 0;
  for (Route& each : routes) {
    each.weight = decay(scores[each.expert] - best);
    total += renormalises ? each.weight : 0;
  }
  for (std::size_t expert = 0; !renormalises && expert < scores.size(); ++expert) {
    total += decay(scores[expert] - best);
  }
  for (Route& each : routes) {
    each.weight /= total;
  }
}

void Experts::run(Pass& pass) const {
  Activations& scores = pass.scratch(experts.size());
  score_and_share(*this, pass, scores);
  std::vector<Route> routes(pass.rows() * chosen);
  pass.for_each_row([&](std::size_t row) {
    route(scores[row], renormalises, std::span(routes).subspan(row * chosen, chosen));
  });

  Dispatch dispatch(routes, pass);
  Activations& gates = pass.scratch(experts.front().gate.rows, routes.size());
  Activations& ups = pass.scratch(experts.front().up.rows, routes.size());
  Activations& results = pass.scratch(experts.front().down.rows, routes.size());
  dispatch.project(
      [&](std::size_t expert, std::size_t slot) {
        return std::array{Product{&experts[expert].gate, gates[slot].data(), gates.stride()},
                          Product{&experts[expert].up, ups[slot].data(), ups.stride()}};
      },
      [&](std::size_t slot) { return pass.input()[dispatch.route_in(slot) / chosen].data(); });
  dispatch.project(
      [&](std::size_t expert, std::size_t slot) {
        return std::array{Product{&experts[expert].down, results[slot].data(), results.stride()}};
      },
      [&](std::size_t slot) {
        pass.kernels().gate(Activation::silu, gates[slot], ups[slot].data());
        return gates[slot].data();
      });

  pass.for_each_row([&](std::size_t row) {
    for (std::size_t index = row * chosen; index < (row + 1) * chosen; ++index) {
      const std::span<float> result = results[dispatch.slot_of(index)];
      scale(routes[index].weight, result);
      add(result, pass.output()[row]);
    }
  });
}

}  // namespace nextok::runtime::native
