#pragma once

#include <array>
#include <string_view>

#include "chat/reply_format.h"
#include "grammar/schema/builder.h"

// What the parser and the grammar of Qwen XML share.
namespace nextok::chat::xml {

inline constexpr std::string_view kParameterOpen = "\n<parameter=";
inline constexpr std::string_view kParameterClose = "</parameter>";
inline constexpr std::string_view kFunctionClose = "\n</function>\n";
inline constexpr std::string_view kSpaces = " \t\r\n";

// Some templates print these as JSON does and some as Python does, and models follow them.
struct Keyword {
  std::string_view json;
  std::string_view python;
  grammar::JsonTypes type;
};

inline constexpr auto kKeywords = std::to_array<Keyword>({{"true", "True", grammar::kBoolean},
                                                          {"false", "False", grammar::kBoolean},
                                                          {"null", "None", grammar::kNull}});

// Adds the grammar of a call's arguments, from after <function=NAME> up to the call's closer.
//
// A string has no quotes, and any other value is JSON. The parser reads a value as JSON if that
// gives one of the argument's types, and otherwise as a string. So this stores those types in
// `tool`, and the grammar allows no string that would be misread as another type.
grammar::NodeId write_arguments(grammar::Builder& builder, grammar::SetId schema, Tool& tool);

}  // namespace nextok::chat::xml
