#include "engine/autocomplete/branches.h"

#include <algorithm>
#include <functional>
#include <memory>

#include "decode/vocabulary/vocabulary_tables.h"
#include "nextok/error.h"

namespace nextok::engine {
namespace {

struct OtherTokens final : Constraint {
  void restrict(const ReplySoFar& /*reply*/, AllowedTokens& allowed) override {
    if (!among.empty()) {
      allowed.intersect(among);
    }
    allowed.ban(tried);
  }

  TokenMask among;
  std::vector<Token> tried;
};

}  // namespace

std::vector<Branch> find_branches(DecodeRequest request, std::span<const BranchPoint> points,
                                  std::size_t word_end, std::size_t width) {
  // The tokens come from a greedy sampler, so that masks, bias and penalties apply to them.
  const auto others = std::make_shared<OtherTokens>();
  request.constraints = {others};
  request.sampling.temperature = request.sampling.dynatemp_range = 0;
  request.settings.banned_strings.clear();  // Each branch's own reply enforces them.
  PickState picks(request);

  std::vector<Branch> branches;
  double shared = 1;
  std::size_t offset = 0;
  for (std::size_t index = 0; index < points.size() && offset <= word_end; ++index) {
    const BranchPoint& point = points[index];
    const auto probability = [&](Token token) {
      return shared * point.next.mass.probability(point.logits[static_cast<std::size_t>(token)]);
    };
    if (offset == word_end) {
      others->among = decoding::VocabularyTables::of(request.vocabulary).extends_word;
    }
    others->tried = {point.picked.token};
    for (double lowest = 1; others->tried.size() <= width;) {
      Picked other;
      try {
        other = picks.pick(Logits(point.logits));
      } catch (const LogitsError&) {
        break;  // The main reply picked from this row, so it is valid and has no tokens left.
      }
      picks.rollback(index);
      others->tried.push_back(other.token);
      // This keeps the sampler's order, which raw probabilities know nothing of.
      lowest = std::min(lowest, probability(other.token));
      branches.push_back({index, std::move(other), lowest});
    }
    Picked picked = point.picked;
    picks.advance(picked);
    shared = probability(picked.token);
    offset += request.vocabulary.text(picked.token).size();
  }
  std::ranges::stable_sort(branches, std::greater(), &Branch::probability);
  return branches;
}

}  // namespace nextok::engine
