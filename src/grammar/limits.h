#pragma once

// docs/guides/structured-output.md states these limits.

#include <algorithm>
#include <cstddef>
#include <string>

#include "nextok/error.h"

namespace nextok::grammar {

inline constexpr std::size_t kMaxCompileSteps = 5'000'000;
inline constexpr std::size_t kMaxSymbols = 250'000;  // Of GBNF rules.
inline constexpr std::size_t kMaxConstantBytes = 2'000'000;
inline constexpr std::size_t kMaxRepeats = 10'000;
inline constexpr std::size_t kMaxNesting = 128;
inline constexpr std::size_t kMaxKeys = 1024;
inline constexpr std::size_t kMaxAutomatonStates = 50'000;
inline constexpr std::size_t kMaxAlternatives = 1024;  // For one value, other than constants.

inline constexpr std::size_t kMaxStacks = 4096;  // In one state of a GBNF parser.
// A reply starts with the first number of steps, and each token adds the second, up to the first.
// So a grammar may be slow now and then, but cannot delay other requests on every token.
inline constexpr std::size_t kMaxSavedSteps = 2'000'000;
inline constexpr std::size_t kStepsPerToken = 50'000;
// Four replies of a request run at once, and together must stay within its memory budget.
inline constexpr std::size_t kMaxReplyBytes = std::size_t{32} << 20U;

inline constexpr std::size_t kMaxTokenBytes = 1024;  // The walks over tokens recur for each byte.
inline constexpr std::size_t kMaxCachedMaskBytes = std::size_t{48} << 20U;
inline constexpr std::size_t kMaxCachedGrammarBytes = std::size_t{32} << 20U;

// A keyword cannot be enforced, for the cause in the message. The rest of the schema still can.
class Unenforceable : public InputError {
 public:
  using InputError::InputError;
};

// Counts the work of compiling, so that no input can take for ever.
class Budget {
 public:
  void spend(std::size_t steps) {
    spent_ += steps;
    if (spent_ > kMaxCompileSteps) {
      throw InputError("it takes more than " + std::to_string(kMaxCompileSteps) + " steps to read");
    }
  }

  [[nodiscard]] std::size_t spent() const { return spent_; }

 private:
  std::size_t spent_ = 0;
};

// What one reply may still use to follow its grammar.
struct Allowance {
  std::size_t steps = kMaxSavedSteps;
  std::size_t bytes = 0;  // Used so far.

  void earn() { steps = std::min(steps + kStepsPerToken, kMaxSavedSteps); }
  void spend(std::size_t work) {
    if (bytes > kMaxReplyBytes) {
      throw InputError("the grammar is too ambiguous: following it takes more than 32 MiB");
    }
    if (work > steps) {
      throw InputError("the grammar is too ambiguous: following it takes too much work");
    }
    steps -= work;
  }
};

}  // namespace nextok::grammar
