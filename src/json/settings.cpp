#include "json/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/stateful_samplers.h"
#include "json/table.h"

namespace nextok::json {
namespace {

template <class MaybeConstResolved, class Visit>
void for_each_table(MaybeConstResolved& resolved, Visit visit) {
  visit(sampling_settings(), resolved.sampling);
  visit(decode_settings(), resolved.decoding);
}

std::string_view name_of(Source source) {
  constexpr std::array<std::string_view, 4> kNames{"request", "server", "model", "default"};
  return kNames.at(static_cast<std::size_t>(source));
}

// Why a setting is idle, where raising the temperature is all that it would take.
std::string_view idle_reason(const SamplingSettings& settings, std::string_view name) {
  SamplingSettings warm = settings;
  warm.temperature = 0.5;
  const auto still_idle = idle_settings(warm);
  return !uses_seed(settings) && settings.typical_p == 1 &&
                 std::ranges::count(still_idle, name) == 0
             ? "at temperature 0, which always picks the best token"
             : "with the other settings as they are";
}

void check_stateful(const Json* layer, std::vector<std::string>& warnings) {
  for (const base::StatefulKey& key : base::kStatefulKeys) {
    if (const Json* value = layer == nullptr ? nullptr : given(*layer, key.name)) {
      key.check(value->is_number() ? value->get<double>() : std::nan(""), excerpt(*value));
      if (key.only_tunes) {
        warnings.push_back(key.warning());
      }
    }
  }
}

}  // namespace

bool is_setting(std::string_view key) {
  const Resolved any;
  bool found = base::find_stateful(key) != nullptr;
  for_each_table(any, [&](auto table, const auto& /*settings*/) { found |= has_key(table, key); });
  return found;
}

void check_keys(const Json& request, Scope scope, std::span<const std::string_view> other_keys) {
  if (!request.is_object()) {
    throw InputError(fmt::format("a request must be a JSON object, not {}", excerpt(request)));
  }
  for (const auto& member : request.items()) {
    if (std::ranges::count(other_keys, member.key()) == 0 &&
        !has_key(sampling_settings(), member.key()) &&
        base::find_stateful(member.key()) == nullptr &&
        (scope == Scope::pick || !has_key(decode_settings(), member.key()))) {
      throw SettingError(fmt::format("unknown key {}", excerpt(member.key())));
    }
  }
}

Resolved resolve(const Layers& layers) {
  Resolved resolved;
  check_stateful(layers.request, resolved.warnings);
  check_stateful(layers.server, resolved.warnings);
  for_each_table(resolved, [&](auto table, auto& settings) {
    read_table(table, layers, settings, resolved.sources);
    validate(settings);
  });
  for (const std::string_view name : idle_settings(resolved.sampling)) {
    if (resolved.sources.at(name) == Source::request) {
      resolved.warnings.push_back(
          fmt::format("{} has no effect {}", name, idle_reason(resolved.sampling, name)));
    }
  }
  return resolved;
}

Json report(const Resolved& resolved) {
  Json object = Json::object();
  for_each_table(resolved, [&](auto table, const auto& settings) {
    Json values = write_table(table, settings);
    for (const auto& member : values.items()) {
      object[member.key()] = {{"value", std::move(member.value())},
                              {"source", name_of(resolved.sources.at(member.key()))}};
    }
  });
  return object;
}

}  // namespace nextok::json
