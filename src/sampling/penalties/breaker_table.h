#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "nextok/sampling/settings.h"
#include "nextok/token.h"

namespace nextok::sampling {

// DRY's breakers, each as a first token and a tail. One string may start in thousands of tokens,
// and hundreds of strings in the same ones, so a list of every sequence could take gigabytes.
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

}  // namespace nextok::sampling
