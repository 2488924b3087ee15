#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "nextok/error.h"
#include "nextok/setting.h"

namespace nextok {

// A key of a sampler that cannot be offered, since it carries state between draws. Presets hold
// these keys even where the sampler is off, so each route that reads settings by name knows them.
struct StatefulKey {
  std::string_view name;
  std::string_view sampler;
  std::string_view off_words = "a number";
  SettingRange off = {};
  bool only_tunes = false;

  // Throws SettingError unless the value, which is NaN if it is no number, leaves the sampler off.
  void check(double value, std::string_view shown) const {
    if (!off.contains(value)) {
      throw SettingError(name, std::string(name) + " must be " + std::string(off_words) + ", not " +
                                   std::string(shown) + ": " + reason());
    }
  }

  // For a key that only tunes.
  [[nodiscard]] std::string warning() const {
    return std::string(name) + " has no effect: " + reason();
  }

 private:
  [[nodiscard]] std::string reason() const {
    return std::string(sampler) + " is not supported, because it carries state between draws";
  }
};

inline constexpr auto kStatefulKeys = std::to_array<StatefulKey>({
    {.name = "mirostat", .sampler = "Mirostat", .off_words = "0", .off = {.min = 0, .max = 0}},
    {.name = "mirostat_mode", .sampler = "Mirostat", .off_words = "0", .off = {.min = 0, .max = 0}},
    {.name = "mirostat_tau", .sampler = "Mirostat", .only_tunes = true},
    {.name = "mirostat_eta", .sampler = "Mirostat", .only_tunes = true},
    {.name = "adaptive_target",
     .sampler = "adaptive-p",
     .off_words = "below 0",
     .off = {.max = -0x1p-1074}},
    {.name = "adaptive_decay", .sampler = "adaptive-p", .only_tunes = true},
});

inline const StatefulKey* find_stateful(std::string_view name) {
  const auto* found = std::ranges::find(kStatefulKeys, name, &StatefulKey::name);
  return found == kStatefulKeys.end() ? nullptr : found;
}

}  // namespace nextok
