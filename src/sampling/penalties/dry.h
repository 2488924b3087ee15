#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nextok/sampling/settings.h"
#include "nextok/token.h"
#include "sampling/penalties/breaker_table.h"

namespace nextok::sampling {

struct Workspace;

// For whoever has no vocabulary: throws SettingError if DRY is on, with breakers that are text.
void refuse_text_breakers(const SamplingSettings& settings);

// DRY ("don't repeat yourself") penalises the tokens that would extend a repeat. It keeps nothing
// from pick to pick, so a rollback has nothing to undo.
class Dry {
 public:
  Dry() = default;
  // `breakers` are those beside dry_breaker_tokens. They may be null, and must outlive this.
  Dry(const SamplingSettings& settings, const BreakerTable* breakers);

  [[nodiscard]] bool is_on() const { return multiplier_ > 0 && window_ != 0; }
  [[nodiscard]] Token largest_id() const { return largest_id_; }

  // Fills the workspace's dry_blocks and dry_bias. False if no token is penalised.
  bool find_penalties(std::span<const Token> history, Workspace& space) const;

 private:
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
