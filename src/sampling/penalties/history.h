#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nextok/sampling/settings.h"
#include "nextok/token.h"
#include "sampling/row/blocks.h"

namespace nextok::sampling {

// How many of the last tokens each kind of penalty counts: 0 when that penalty is off.
struct PenaltyWindows {
  std::size_t repeats = 0;  // For repetition_penalty.
  std::size_t uses = 0;     // For presence_penalty and frequency_penalty.
  bool uses_in_prompt = false;

  static PenaltyWindows of(const SamplingSettings& settings);
  bool operator==(const PenaltyWindows&) const = default;
};

// The counts behind a History, which owns the tokens and passes them in.
class TokenCounts {
 public:
  TokenCounts(const PenaltyWindows& windows, std::span<const Token> prompt);

  // Slide the windows forwards or back over the last of `tokens`.
  void add_last(std::span<const Token> tokens);
  void remove_last(std::span<const Token> tokens);

  void reserve(std::size_t size, std::size_t vocabulary);

  // Throws InputError if any token is outside a vocabulary of this size.
  void check_vocabulary(std::span<const Token> tokens, std::size_t size) const;

  [[nodiscard]] const PenaltyWindows& windows() const { return windows_; }
  [[nodiscard]] const BlockPages<CountPage>& pages() const { return pages_; }

 private:
  using Column = std::array<std::int32_t, kBlock> CountPage::*;

  void note_if_largest(std::span<const Token> tokens);
  void count(Column column, Token token, int change);
  void slide(std::span<const Token> tokens, int change);

  PenaltyWindows windows_;
  std::size_t first_use_;  // The first position that presence and frequency may count.
  BlockPages<CountPage> pages_;
  // The positions where the largest id so far, compared as unsigned, changes. A stack of them lets
  // check_vocabulary() take constant time, even after a rollback.
  std::vector<std::size_t> largest_at_;
};

}  // namespace nextok::sampling
