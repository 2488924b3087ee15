#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "nextok/sampling/settings.h"
#include "nextok/token.h"
#include "sampling/arithmetic.h"

namespace nextok::sampling {

// DRY's sequence breakers, which end a repeat, each stored as a first token and a shared tail.
// Thousands of tokens may end with the start of one string, and of hundreds of strings at once, so
// a plain list of every sequence could take gigabytes.
class BreakerTable {
 public:
  // A breaker is this token, followed by any tail of the group.
  struct Head {
    Token token = 0;
    std::uint32_t group = 0;

    auto operator<=>(const Head&) const = default;
  };

  struct Parts {
    std::vector<Token> singles;  // Each is a breaker by itself.
    std::vector<Head> heads;
    std::vector<std::vector<std::uint32_t>> groups;  // Of indices into `tails`.
    TokenSequences tails;
  };

  explicit BreakerTable(Parts parts);
  // Throws SettingError for a sequence that is empty or has a negative id.
  explicit BreakerTable(TokenSequences sequences);

  [[nodiscard]] std::span<const Token> singles() const { return parts_.singles; }
  [[nodiscard]] std::span<const Head> heads() const { return parts_.heads; }
  [[nodiscard]] Token largest_id() const { return largest_id_; }

  // The length of the longest breaker of several tokens that `tokens` starts with, or 0.
  [[nodiscard]] std::size_t longest_match(std::span<const Token> tokens) const;

  // Every breaker in full. No pick needs that list, so it is made when first asked for.
  [[nodiscard]] const TokenSequences& sequences() const;

 private:
  Parts parts_;
  Token largest_id_ = -1;
  mutable std::once_flag listed_;
  mutable TokenSequences sequences_;
};

struct Workspace;

// A longer repeat counts as this long, so that finding repeats takes fixed memory.
inline constexpr std::size_t kMaxRepeatLength = 65'536;

// multiplier * base^excess, for a base of 1 or more. It never falls as the excess grows. Stored
// seeds depend on the order of these operations.
constexpr float dry_penalty(float multiplier, float base, std::size_t excess) {
  double power = 1;
  for (double square = base; excess != 0; excess /= 2) {
    power = excess % 2 == 1 ? power * square : power;
    square = std::min(square * square, double{kHighestScore});
  }
  const double penalty = double{multiplier} * std::min(power, double{kHighestScore});
  return static_cast<float>(std::min(penalty, double{kHighestScore}));
}

// DRY ("don't repeat yourself") penalises the tokens that would extend a repeat. It keeps nothing
// from pick to pick, so a rollback has nothing to undo.
class Dry {
 public:
  Dry() = default;
  // `breakers` apply in addition to dry_breaker_tokens. They may be null, and must outlive this.
  Dry(const SamplingSettings& settings, const BreakerTable* breakers);

  [[nodiscard]] bool is_on() const { return multiplier_ > 0 && window_ != 0; }
  [[nodiscard]] Token largest_id() const { return largest_id_; }

  // Fills the workspace's dry_blocks and dry_bias. False if no token is penalised.
  bool find_penalties(std::span<const Token> history, Workspace& workspace) const;

 private:
  // Whether a token starts a breaker of several tokens, or is a breaker by itself.
  enum class Role : std::uint8_t { none, head, whole };

  [[nodiscard]] Role role_of(Token token) const;
  [[nodiscard]] std::size_t tokens_since_breaker(std::span<const Token> window) const;

  float multiplier_ = 0;
  float base_ = 1;
  std::size_t allowed_length_ = 0;
  std::size_t window_ = 0;
  std::vector<Role> roles_;  // By id, up to the last that has one.
  const BreakerTable* breakers_ = nullptr;
  Token largest_id_ = -1;
};

}  // namespace nextok::sampling
