#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "chat/arguments/literal.h"
#include "chat/policy.h"
#include "chat/reply/phrases.h"

namespace nextok::chat {

// The other arguments are a literal, and use only that member.
struct ArgumentState {
  enum class Part : std::uint8_t {
    between,  // Before a key's opener, or the call's tail.
    key,
    key_closer,
    undecided,  // The value so far could be a string or of another type.
    string,
    quoted_string,
    literal,
    value_closer,
  };

  LiteralState literal = {};
  Part part = Part::between;
  bool has_member = false;
  bool is_other_key = false;  // It is none that the tool names.
  bool is_at_start = false;   // Of a value.
  std::uint8_t spaces = 0;
  grammar::JsonTypes types = 0;
  Phrases::Match match = {};
  std::string held = {};  // An undecided value.

  auto operator<=>(const ArgumentState&) const = default;
};

// A pattern for the texts that are read as a number, a boolean or null, of those in `types`.
std::string scalar_pattern(grammar::JsonTypes types);

// Translates arguments that are a series of tagged keys and values.
//
// A string has no quotes, and any other value is a literal. So a value is read as a literal if that
// gives one of its argument's types, and otherwise as a string.
class TaggedTranslator {
 public:
  // The format's texts are marked.
  TaggedTranslator(const CallFormat& format, const Tools& tools);

  // It is complete once the bytes can only be the start of the call's tail, which is tail_so_far().
  Status step(ArgumentState& state, std::size_t tool, char byte, Translation& out) const;
  [[nodiscard]] std::string_view tail_so_far(const ArgumentState& state) const {
    return between_.text(state.match);
  }
  [[nodiscard]] Outcomes outcomes(const ArgumentState& state) const;

 private:
  struct Keys {
    decoding::MarkerSet names;
    std::vector<grammar::JsonTypes> types;  // By the id of a name.
    grammar::JsonTypes others = 0;
  };

  Status step_between(ArgumentState& state, const Keys& keys, char byte, Translation& out) const;
  Status step_key(ArgumentState& state, const Keys& keys, char byte, Translation& out) const;
  Status step_key_closer(ArgumentState& state, char byte, Translation& out) const;
  Status step_value(ArgumentState& state, char byte, Translation& out) const;
  Status step_undecided(ArgumentState& state, char byte, Translation& out) const;
  Status step_literal(ArgumentState& state, char byte, Translation& out) const;
  Status step_value_closer(ArgumentState& state, char byte) const;
  Status replay(ArgumentState& state, ArgumentState::Part part, Translation& out) const;
  bool skips_space(ArgumentState& state, char byte) const;
  [[nodiscard]] std::string scalar_json(std::string_view text) const;
  [[nodiscard]] bool starts_closer(std::string_view text) const;

  ArgumentFormat format_;
  std::vector<Keys> keys_;  // By tool.
  LiteralTranslator literals_;
  Phrases between_;
  Phrases key_closers_;
  Phrases value_closer_;
  RawString string_;
  RawString quoted_string_;
  bool pads_values_ = false;  // A line break comes before each value, and is no part of it.
  std::size_t max_spaces_ = 0;
};

}  // namespace nextok::chat
