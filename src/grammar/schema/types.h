#pragma once

#include <string_view>

namespace nextok::grammar {

// A set of JSON types, as bits.
using JsonTypes = unsigned;

inline constexpr JsonTypes kNull = 1;
inline constexpr JsonTypes kBoolean = 2;
inline constexpr JsonTypes kInteger = 4;
inline constexpr JsonTypes kFraction = 8;
inline constexpr JsonTypes kString = 16;
inline constexpr JsonTypes kArray = 32;
inline constexpr JsonTypes kObject = 64;
inline constexpr JsonTypes kNumber = kInteger | kFraction;
inline constexpr JsonTypes kContainer = kArray | kObject;
inline constexpr JsonTypes kAnyType = 127;

// For a name in a schema's `type`, such as "number". Empty for an unknown one.
JsonTypes types_named(std::string_view name);

}  // namespace nextok::grammar
