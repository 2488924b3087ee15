#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "grammar/rules/program.h"

namespace nextok::grammar {

inline constexpr std::size_t kMostReadings = 4096;
inline constexpr std::size_t kMostSmallWork = 1024;

// The ways in which a grammar can read a text so far, each a stack of places in its rules. Equal
// sets of them have one number, and recent moves are remembered.
//
// llama.cpp keeps the same stacks, but shows none, cannot be interrupted, and tries every way
// through a token in turn, which for an ambiguous grammar is exponential in the token's length.
// This tells beforehand what a token would cost it.
class Readings {
 public:
  using State = std::uint32_t;
  static constexpr State kNone = 0;  // The text cannot be read.

  struct Move {
    State to = kNone;
    std::uint32_t merges = 1;  // The most readings that become one.
    std::uint32_t work = 0;
  };

  explicit Readings(const Program& program);

  // These two throw InputError for too many readings, or once the allowance is spent.
  Move start(std::size_t part);
  Move step(State from, char32_t character);

  // From now, so many steps of work may be done.
  void allow(std::size_t steps) { limit_ = spent_ + steps; }
  [[nodiscard]] std::size_t spent() const { return spent_; }

  [[nodiscard]] bool is_whole(State state) const;
  [[nodiscard]] bool goes_on(State state, Range characters) const;

  // Whether llama.cpp would be quick to clone this state and to test a character in it.
  bool is_small(State state) {
    std::optional<bool>& known = small_[state];
    return known ? *known : known.emplace(measure(state));
  }

 private:
  using Stack = std::uint32_t;  // 0 is the empty one.
  using Stacks = std::vector<Stack>;

  struct Top {
    std::uint32_t place = 0;
    Stack below = 0;
    std::size_t depth = 0;
  };

  Stack push(std::uint32_t place, Stack below);
  void expand(Stack stack, Stacks& out,
              std::size_t give_up_at = std::numeric_limits<std::size_t>::max());
  bool measure(State state);
  Move settle(Stacks stacks, std::size_t spent_before);

  const Program* program_;
  std::vector<Top> tops_ = {Top()};
  std::vector<std::size_t> seen_ = {0};  // For each stack, the last expansion that met it.
  std::size_t expansions_ = 0;
  std::unordered_map<std::uint64_t, Stack> known_stacks_;
  std::map<Stacks, State> known_states_;
  std::vector<const Stacks*> states_;
  std::vector<std::optional<bool>> small_;
  std::unordered_map<std::uint64_t, Move> moves_;
  std::unordered_map<std::size_t, Move> starts_;
  std::size_t held_ = 0;
  std::size_t spent_ = 0;
  std::size_t limit_ = 0;
};

}  // namespace nextok::grammar
