#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nextok/decode/vocabulary.h"
#include "nextok/token.h"

namespace nextok {

struct Alternative {
  Token token = 0;
  std::string bytes;
  double logprob = 0;

  bool operator==(const Alternative&) const = default;
};

// A token under one distribution, in nats.
struct TokenScores {
  double logprob = 0;
  double entropy = 0;
  double margin = 0;  // The best logprob less the second best; infinite when there is no second.
  std::vector<Alternative> alternatives;  // The best tokens, best first.

  bool operator==(const TokenScores&) const = default;
};

// Whose logits a record describes: the target model's, and never a draft's.
enum class LogprobSource : std::uint8_t { final_target };

// One token of a reply. A redacted record has no token, bytes or alternatives.
struct TokenRecord {
  std::optional<Token> token;
  std::string bytes;
  Region region = Region::visible;
  LogprobSource source = LogprobSource::final_target;
  TokenScores raw;     // Under the untouched row.
  TokenScores policy;  // Under the distribution that the token was drawn from.

  [[nodiscard]] bool redacted() const { return !token; }
  bool operator==(const TokenRecord&) const = default;
};

// Both are 0 for a reply of no tokens.
struct LogprobSummary {
  double mean = 0;
  double min = 0;

  bool operator==(const LogprobSummary&) const = default;
};

struct LogprobReport {
  std::size_t count = 0;
  LogprobSummary raw;
  LogprobSummary policy;
  std::vector<TokenRecord> tokens;  // Empty at the level `summary`.

  bool operator==(const LogprobReport&) const = default;
};

}  // namespace nextok
