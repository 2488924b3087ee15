#include "sampling/row/row_checks.h"

#include <cmath>
#include <cstddef>
#include <string>

#include "nextok/error.h"
#include "sampling/arithmetic.h"

namespace nextok::sampling {

void check_size(Logits logits) {
  if (logits.size() == 0 || logits.size() > kMaxVocabulary) {
    throw LogitsError("a row must have 1 to " + std::to_string(kMaxVocabulary) + " logits, not " +
                      std::to_string(logits.size()));
  }
  if (logits.data() == nullptr) {
    throw LogitsError("the row of logits is a null pointer");
  }
}

void check_values(Logits logits) {
  for (std::size_t id = 0; id < logits.size(); ++id) {
    if (const float logit = logits[id]; std::isnan(logit) || logit == kInfinity) {
      throw BrokenLogits("logit " + std::to_string(id) + " is " +
                         (std::isnan(logit) ? "NaN" : "+inf") + ": the forward pass is broken");
    }
  }
}

void throw_no_candidate() {
  throw LogitsError("no candidate is left: every token is -inf, masked or banned");
}

}  // namespace nextok::sampling
