#include "engine/autocomplete/branches.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "nextok/error.h"

namespace nextok::engine {
namespace {

struct Untried final : Constraint {
  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& allowed) override {
    allowed.ban(tried);
  }

  std::vector<Token> tried;
};

struct Branch {
  std::vector<Picked> picks;
  double logprob = 0;
};

}  // namespace

std::vector<std::vector<Picked>> branches_of(const Transcript& reply, std::span<const Step> steps,
                                             std::size_t width) {
  const auto untried = std::make_shared<Untried>();
  DecodeRequest request = reply.request;
  request.constraints = {untried};
  PickState picks(request);

  std::vector<Branch> branches;
  Branch trunk;
  for (const Step& step : steps) {
    untried->tried = {step.token};
    double lowest = 0;
    while (untried->tried.size() <= width) {
      Picked other;
      try {
        other = picks.pick(Logits(step.logits));
      } catch (const LogitsError&) {
        break;  // The row has served before, so it has merely run out of tokens.
      }
      picks.rollback(trunk.picks.size());
      untried->tried.push_back(other.token);
      // The sampler knows the biases and penalties, so within a step its order stands.
      lowest = std::min(lowest, other.raw.logprob);
      Branch& branch = branches.emplace_back(trunk);
      branch.picks.push_back(other);
      branch.logprob += lowest;
    }
    trunk.picks.push_back(reply.picks[trunk.picks.size()]);
    trunk.logprob += trunk.picks.back().raw.logprob;
    picks.advance(trunk.picks.back());
  }
  std::ranges::stable_sort(branches, std::greater(), &Branch::logprob);
  std::vector<std::vector<Picked>> starts;
  starts.reserve(branches.size());
  for (Branch& branch : branches) {
    starts.push_back(std::move(branch.picks));
  }
  return starts;
}

}  // namespace nextok::engine
