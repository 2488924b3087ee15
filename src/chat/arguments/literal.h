#pragma once

#include <compare>
#include <cstdint>

#include "chat/arguments/translation.h"
#include "chat/formats/format.h"

namespace nextok::chat {

struct LiteralState {
  enum class Part : std::uint8_t {
    syntax,  // Outside strings and keys.
    bare_key,
    string,
    escape,
    after_quote,  // It may have ended the string.
    raw_opener,
    raw_string,
  };

  bool is_lenient = false;
  bool keeps_line_breaks = true;  // A control character in a string is escaped, and not refused.
  Part part = Part::syntax;
  char quote = 0;
  bool expects_bare_key = false;
  std::uint8_t none_bytes = 0;  // How much of Python's None has come.
  std::uint8_t depth = 0;
  std::uint64_t objects = 0;  // A bit for each open container, with the innermost lowest.
  decoding::MarkerSet::Match match = {};

  [[nodiscard]] bool is_outside() const { return part == Part::syntax && depth == 0; }

  auto operator<=>(const LiteralState&) const = default;
};

// Translates values that are written as JSON, as Python's literals or with bare keys. It follows
// only their brackets and strings; whoever takes the JSON checks the rest.
class LiteralTranslator {
 public:
  // Under Syntax::tagged it takes JSON and Python alike, since templates print both. The format's
  // texts are marked.
  explicit LiteralTranslator(const ArgumentFormat& format);

  // It is complete when the outermost bracket closes.
  Status step(LiteralState& state, char byte, Translation& out) const;
  [[nodiscard]] Outcomes outcomes(const LiteralState& state) const;

 private:
  Status step_syntax(LiteralState& state, char byte, Translation& out) const;
  Status step_bracket(LiteralState& state, char byte, Translation& out) const;
  Status step_key(LiteralState& state, char byte, Translation& out) const;
  Status step_string(LiteralState& state, char byte, Translation& out) const;
  Status step_escape(LiteralState& state, char byte, Translation& out) const;
  Status step_after_quote(LiteralState& state, char byte, Translation& out) const;
  Status step_raw_opener(LiteralState& state, char byte, Translation& out) const;
  [[nodiscard]] bool is_in_python_call(const LiteralState& state) const;
  [[nodiscard]] bool has_bare_keys(const LiteralState& state) const;

  Syntax syntax_;
  bool unescaped_quotes_;
  decoding::MarkerSet raw_opener_;
  RawString raw_string_;
};

}  // namespace nextok::chat
