#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/rules/rules.h"

// The rules for each JSON type. White space is bounded, so that a model cannot stall in it.
namespace nextok::grammar {

struct Member {
  std::string key;  // As JSON.
  Symbol value;
  bool is_required = false;
};

// These members, in this order.
Symbol json_object(Rules& rules, const std::vector<Member>& members);
Symbol json_map(Rules& rules, Symbol key, Symbol value, Count count);
Symbol json_array(Rules& rules, const Symbols& first, Symbol others, Count count);

// With `none`, a string has no quotes and no escapes. It never holds NUL, which stands for the
// delimiter that ends it (see Segmenter::Transition).
enum class Quoting : std::uint8_t { json, none };

// Its length counts characters, however they are escaped.
Symbol any_string(Rules& rules, Quoting quoting, Count length);

// A string that all of these regular expressions find a match in. Nothing, with the cause in
// `why_not`, if one is not supported or together they are too complex.
std::optional<Symbol> matching_string(Rules& rules, Quoting quoting,
                                      const std::vector<std::string_view>& patterns, Count length,
                                      std::string& why_not);

// A regular expression for valid strings of a format, or an empty one.
std::string_view pattern_of_format(std::string_view format);

struct Bound {
  std::string decimal;  // With no exponent.
  bool is_exclusive = false;
};

Symbol json_number(Rules& rules, bool is_integer, const std::optional<Bound>& min,
                   const std::optional<Bound>& max);

}  // namespace nextok::grammar
