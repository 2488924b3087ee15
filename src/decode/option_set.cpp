#include "nextok/decode/option_set.h"

#include <algorithm>

namespace nextok {

std::string idle_warning(const SamplingSettings& settings, std::string_view name) {
  SamplingSettings warm = settings;
  warm.temperature = 0.5;
  const bool is_temperature_to_blame = !uses_seed(settings) && settings.typical_p == 1 &&
                                       std::ranges::count(idle_settings(warm), name) == 0;
  return std::string(name) + " has no effect " +
         (is_temperature_to_blame ? "at temperature 0, which always picks the best token"
                                  : "with the other settings as they are");
}

}  // namespace nextok
