#pragma once

#include <string>
#include <vector>

#include "nextok.h"
#include "nextok/decode/settings.h"
#include "nextok/sampling/settings.h"

namespace nextok::c {

struct Settings {
  SamplingSettings sampling = {};
  DecodeSettings decoding = {};
  std::vector<std::string> warnings = {};  // Of what was set to no effect.
};

// What the handle sets, over `fallback`.
Settings resolve(const nextok_settings* optional, Settings fallback = {});

// The same for a lone sampler: it refuses the settings of a whole reply, and logs its warnings.
SamplingSettings resolve_for_sampler(const nextok_settings* optional);

}  // namespace nextok::c
