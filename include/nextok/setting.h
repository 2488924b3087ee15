#pragma once

#include <limits>
#include <string_view>

namespace nextok {

// The values that a numeric setting accepts. NaN and the infinities never are.
struct SettingRange {
  double min = std::numeric_limits<double>::lowest();
  double max = std::numeric_limits<double>::max();

  [[nodiscard]] constexpr bool contains(double value) const { return value >= min && value <= max; }
};

// The one description of a setting, from which flags, JSON keys and the reference page derive.
// `Field` is a variant of pointers to members of a settings struct: the alternative gives the
// setting's type, and the member's initialiser its default.
template <class Field>
struct Setting {
  std::string_view name;
  Field field;
  std::string_view valid;  // The accepted values in words, to follow "must be".
  std::string_view help;
  SettingRange range = {};
  std::string_view alias = {};  // A second spelling, or empty.
  // How the command's help shows a value whose type does not say enough. The command reads a FILE
  // for its text, and a SIZE as bytes with a unit.
  std::string_view value_name = {};
};

}  // namespace nextok
