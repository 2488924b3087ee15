#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "nextok/decode/settings.h"
#include "nextok/error.h"
#include "nextok/sampling/settings.h"
#include "nextok/setting.h"

namespace nextok {

// Where an option's value came from. `fallback` is nobody, and is spelled "default" in JSON.
enum class Source : std::uint8_t { request, server, model, fallback };

// A struct can be a part of an OptionSet once it has a table_of() and a validate().
inline auto table_of(std::type_identity<SamplingSettings> /*part*/) { return sampling_settings(); }
inline auto table_of(std::type_identity<DecodeSettings> /*part*/) { return decode_settings(); }

// Calls visit(setting, pointer to its member) for each row of a struct's table.
template <class Part, class Visit>
void for_each_option_of(const Visit& visit) {
  for (const auto& setting : table_of(std::type_identity<Part>())) {
    std::visit([&](auto field) { visit(setting, field); }, setting.field);
  }
}

// The warning for a setting that idle_settings() lists.
std::string idle_warning(const SamplingSettings& settings, std::string_view name);

// Structs of options, with a record of who gave each value. That tells a temperature of 0 that was
// asked for from one that the model's own settings may replace.
//
//   options.set(&SamplingSettings::temperature, 0.8).set(&DecodeSettings::max_tokens, 64);
template <class... Parts>
class OptionSet {
 public:
  template <class Part>
  static constexpr bool kHas = (std::is_same_v<Part, Parts> || ...);

  template <class Visit>
  static void for_each_option(const Visit& visit) {
    (for_each_option_of<Parts>(visit), ...);
  }

  // By either spelling.
  static bool knows(std::string_view name) {
    bool found = false;
    for_each_option([&](const auto& setting, auto /*field*/) {
      found = found || (!name.empty() && (name == setting.name || name == setting.alias));
    });
    return found;
  }

  template <class Part>
  [[nodiscard]] const Part& part() const {
    return std::get<Part>(parts_);
  }

  template <class Part, class Value>
  [[nodiscard]] const Value& get(Value Part::* field) const {
    return part<Part>().*field;
  }

  // With Source::fallback, this changes the value that stands if nobody gives one.
  template <class Part, class Value>
  OptionSet& set(Value Part::* field, std::type_identity_t<Value> value,
                 Source source = Source::request) {
    sources_[name_of(field)] = source;
    std::get<Part>(parts_).*field = std::move(value);
    return *this;
  }

  // Moves a value out, and leaves the option as if nobody had given it.
  template <class Part, class Value>
  Value take(Value Part::* field) {
    sources_.erase(name_of(field));
    static const Part kDefaults;
    return std::exchange(std::get<Part>(parts_).*field, kDefaults.*field);
  }

  [[nodiscard]] Source source(std::string_view name) const {
    const auto found = sources_.find(name);
    return found == sources_.end() ? Source::fallback : found->second;
  }

  [[nodiscard]] bool is_given(std::string_view name) const {
    return source(name) != Source::fallback;
  }

  // Copies each option that `weaker` gives and this set does not, and its warnings.
  template <class... Others>
  void fill_from(const OptionSet<Others...>& weaker) {
    for_each_option([&]<class Part, class Value>(const auto& setting, Value Part::* field) {
      if constexpr (OptionSet<Others...>::template kHas<Part>) {
        if (weaker.is_given(setting.name) && !is_given(setting.name)) {
          set(field, weaker.get(field), weaker.source(setting.name));
        }
      }
    });
    warnings_.insert(warnings_.end(), weaker.warnings().begin(), weaker.warnings().end());
  }

  // For a reader that met something with no effect.
  void warn(std::string warning) { warnings_.push_back(std::move(warning)); }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // Throws SettingError for a value out of range, or for two that contradict each other. Returns
  // warnings(), and one for each sampling setting of the request that the others leave idle.
  std::vector<std::string> check() const {  // NOLINT(modernize-use-nodiscard): it also throws.
    (validate(part<Parts>()), ...);
    std::vector<std::string> all = warnings_;
    if constexpr (kHas<SamplingSettings>) {
      for (const std::string_view name : idle_settings(part<SamplingSettings>())) {
        if (source(name) == Source::request) {
          all.push_back(idle_warning(part<SamplingSettings>(), name));
        }
      }
    }
    return all;
  }

 private:
  template <class Part, class Value>
  static std::string_view name_of(Value Part::* field) {
    for (const auto& setting : table_of(std::type_identity<Part>())) {
      if (const auto* own = std::get_if<Value Part::*>(&setting.field); own && *own == field) {
        return setting.name;
      }
    }
    throw Error("that member has no row in its table of options");
  }

  std::tuple<Parts...> parts_;
  std::map<std::string_view, Source> sources_;  // The keys are the tables' own names.
  std::vector<std::string> warnings_;
};

// Those of one pick, and those of a token loop.
using PickSettings = OptionSet<SamplingSettings>;
using ReplySettings = OptionSet<SamplingSettings, DecodeSettings>;

}  // namespace nextok
