#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "json/text.h"
#include "nextok/decode/settings.h"
#include "nextok/sampling/settings.h"

namespace nextok::json {

// Where a setting's value came from. `fallback` is spelled "default" in JSON.
enum class Source : std::uint8_t { request, server, model, fallback };

using Sources = std::map<std::string_view, Source>;

// Objects of settings, the strongest first. Any may be null.
struct Layers {
  const Json* request = nullptr;
  const Json* server = nullptr;
  const Json* model = nullptr;
};

// Every setting of one request. Another settings struct joins as a member here, and as a line in
// for_each_table() in settings.cpp.
struct Resolved {
  SamplingSettings sampling;
  DecodeSettings decoding;
  Sources sources;
  std::vector<std::string> warnings;  // Of what the request gives to no effect.
};

// A single pick has no use for the settings of a whole reply.
enum class Scope : std::uint8_t { pick, reply };

// Of a reply, by either spelling; or a key of a sampler that resolve() refuses.
bool is_setting(std::string_view key);

// Throws InputError unless `request` is an object whose keys are all settings or `other_keys`.
void check_keys(const Json& request, Scope scope,
                std::span<const std::string_view> other_keys = {});

// Throws SettingError. Keys that are not settings are left to check_keys(). A seed that no layer
// gives stays empty.
Resolved resolve(const Layers& layers);

// {"top_p": {"value": 0.9, "source": "model"}, ...}
Json report(const Resolved& resolved);

}  // namespace nextok::json
