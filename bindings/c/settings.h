#pragma once

#include <string>
#include <string_view>

#include "nextok.h"
#include "nextok/decode/option_set.h"

#if NEXTOK_HAS_ENGINE
#include "nextok/engine/options.h"
#include "nextok/engine/request_options.h"
#endif

namespace nextok::c {

// All that a nextok_settings can hold in this build.
#if NEXTOK_HAS_ENGINE
using AllOptions = OptionSet<SamplingSettings, DecodeSettings, RequestOptions, ChatOptions,
                             EngineOptions, DraftChoice>;
#else
using AllOptions = ReplySettings;
#endif

const AllOptions& all_options(const nextok_settings& settings);

// What the handle sets. Throws SettingError for an option that `Set` lacks, and so `user` cannot
// use.
template <class Set>
Set options_for(const nextok_settings* optional, std::string_view user) {
  Set options;
  if (optional != nullptr) {
    const AllOptions& all = all_options(*optional);
    AllOptions::for_each_option([&](const auto& setting, auto /*field*/) {
      if (all.is_given(setting.name) && !Set::knows(setting.name)) {
        throw SettingError(setting.name,
                           std::string(setting.name).append(" cannot apply to ").append(user));
      }
    });
    options.fill_from(all);
  }
  return options;
}

// The same for a lone sampler, whose warnings go to the log.
SamplingSettings sampler_settings(const nextok_settings* optional);

}  // namespace nextok::c
