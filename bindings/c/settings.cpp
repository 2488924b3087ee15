#include "settings.h"

#include <cmath>
#include <concepts>
#include <deque>
#include <optional>
#include <set>
#include <utility>

#include "base/check_settings.h"
#include "boundary.h"
#include "nextok/sampling/stateful_samplers.h"

struct nextok_settings : nextok::c::Handle<nextok::c::Kind::settings> {
  nextok::c::AllOptions options;
};

namespace nextok::c {
namespace {

// JSON text for nextok_settings_set_json.
struct JsonText {
  std::string_view name;
  std::string_view text;
};

// Calls visit(setting, pointer to its member).
template <class Visit>
void with_setting(const char* name, const Visit& visit) {
  const std::string_view key = string_of(name, "name");
  if (!AllOptions::knows(key)) {
    throw SettingError(key, "unknown setting '" + std::string(key) + "'");
  }
  AllOptions::for_each_option([&](const auto& setting, auto field) {
    if (key == setting.name || key == setting.alias) {
      visit(setting, field);
    }
  });
}

// The end of the name of each type's setter. A setting of a new type does not compile without one.
const char* setter_of(bool /*value*/) { return "bool"; }
const char* setter_of(std::integral auto /*value*/) { return "int"; }
const char* setter_of(std::floating_point auto /*value*/) { return "float"; }
[[maybe_unused]] const char* setter_of(const std::string& /*value*/) { return "string"; }
#if NEXTOK_HAS_ENGINE
const char* setter_of(const JsonValue& /*value*/) { return "json"; }
#endif
const char* setter_of(const std::vector<std::string>& /*value*/) { return "strings"; }
const char* setter_of(const std::vector<Token>& /*value*/) { return "tokens"; }
const char* setter_of(const std::vector<TokenBias>& /*value*/) { return "biases"; }
template <class Enum>
  requires std::is_enum_v<Enum>
const char* setter_of(Enum /*value*/) {
  return "string";
}
template <class Value>
const char* setter_of(const std::optional<Value>& /*value*/) {
  return setter_of(Value());
}

// to_string() repeats a name once it is past the last value.
template <class Enum>
std::optional<Enum> enum_named(std::string_view name) {
  std::set<std::string_view> seen;
  for (int value = 0; seen.insert(to_string(static_cast<Enum>(value))).second; ++value) {
    if (seen.contains(name)) {
      return static_cast<Enum>(value);
    }
  }
  return std::nullopt;
}

// Nothing if a field of this type cannot take it.
template <class Field, class Given>
std::optional<Field> converted(const Given& given) {
  if constexpr (std::is_same_v<Field, Given>) {
    return given;
  } else if constexpr (requires(Field field) { field.has_value(); }) {
    const auto value = converted<typename Field::value_type>(given);
    return value ? std::optional<Field>(value) : std::nullopt;
  } else if constexpr (std::is_same_v<Given, std::int64_t> && std::is_arithmetic_v<Field> &&
                       !std::is_same_v<Field, bool>) {
    return static_cast<Field>(given);
  } else if constexpr (std::is_same_v<Given, std::string> && std::is_enum_v<Field>) {
    return enum_named<Field>(given);
  } else if constexpr (std::is_same_v<Given, JsonText> && requires { Field::parse(""); }) {
    return Field::parse(given.text, given.name);
  } else if constexpr (std::is_same_v<Field, std::vector<Given>>) {
    return Field{given};
  } else {
    return std::nullopt;
  }
}

// The end of the message for a value that converted() did not take.
template <class Field, class Given>
std::string misfit([[maybe_unused]] const Given& given) {
  if constexpr (std::is_same_v<Given, std::string> && std::is_enum_v<Field>) {
    return ", not '" + given + "'";
  } else {
    return std::string("; use nextok_settings_set_") + setter_of(Field());
  }
}

template <class Given>
void set(nextok_settings* handle, const char* name, const Given& given) {
  nextok_settings& settings = handle_of(handle, "settings");
  if (const StatefulKey* key = find_stateful(string_of(name, "name"))) {
    const std::optional<double> number = converted<double>(given);
    key->check(number.value_or(std::nan("")), number ? base::number_text(*number) : "that");
    if (key->only_tunes) {
      log(NEXTOK_LOG_WARNING, key->warning());
    }
    return;
  }
  with_setting(name, [&]<class Part, class Field>(const auto& setting, Field Part::* field) {
    const std::string rule = std::string(name).append(" must be ").append(setting.valid);
    std::optional<Field> value = converted<Field>(given);
    if (!value) {
      throw SettingError(setting.name, rule + misfit<Field>(given));
    }
    if constexpr (std::is_same_v<Given, std::int64_t> || std::is_same_v<Given, double>) {
      const bool wraps = given < 0 && std::is_same_v<Field, std::size_t>;
      if (wraps || !setting.range.contains(static_cast<double>(given))) {
        throw SettingError(setting.name, rule + ", not " + base::number_text(given));
      }
    }
    settings.options.set(field, std::move(*value));
  });
}

struct Catalogue {
  Catalogue() {
    const auto own = [this](std::string_view text) { return texts.emplace_back(text).c_str(); };
    AllOptions::for_each_option([&]<class Part, class Field>(const auto& setting, Field Part::*) {
      infos.push_back({sizeof(nextok_setting_info), own(setting.name), setter_of(Field()),
                       own(setting.valid), own(setting.help)});
    });
  }

  std::deque<std::string> texts;
  std::vector<nextok_setting_info> infos;
};

}  // namespace

const AllOptions& all_options(const nextok_settings& settings) {
  return handle_of(&settings, "settings").options;
}

SamplingSettings sampler_settings(const nextok_settings* optional) {
  const auto options = options_for<PickSettings>(optional, "a sampler, which makes single picks");
  const std::vector<std::string> warnings = options.check();
  refuse_text_breakers(options.part<SamplingSettings>());
  for (const std::string& warning : warnings) {
    log(NEXTOK_LOG_WARNING, warning);
  }
  return options.part<SamplingSettings>();
}

}  // namespace nextok::c

namespace c = nextok::c;

nextok_status nextok_settings_new(nextok_settings** out) {
  return c::guard_out(out, [] { return new nextok_settings; });
}

void nextok_settings_free(nextok_settings* settings) { c::free_handle(settings); }

nextok_status nextok_settings_set_int(nextok_settings* settings, const char* name, int64_t value) {
  return c::guard([&] { c::set(settings, name, value); });
}

nextok_status nextok_settings_set_float(nextok_settings* settings, const char* name, double value) {
  return c::guard([&] { c::set(settings, name, value); });
}

nextok_status nextok_settings_set_bool(nextok_settings* settings, const char* name,
                                       nextok_bool value) {
  return c::guard([&] { c::set(settings, name, value != 0); });
}

nextok_status nextok_settings_set_string(nextok_settings* settings, const char* name,
                                         const char* value) {
  return c::guard([&] { c::set(settings, name, std::string(c::string_of(value, "value"))); });
}

nextok_status nextok_settings_set_json(nextok_settings* settings, const char* name,
                                       const char* value) {
  return c::guard([&] {
    c::set(settings, name, c::JsonText{c::string_of(name, "name"), c::string_of(value, "value")});
  });
}

nextok_status nextok_settings_set_strings(nextok_settings* settings, const char* name,
                                          const char* const* values, size_t count) {
  return c::guard([&] { c::set(settings, name, c::strings_of(values, count, "values")); });
}

nextok_status nextok_settings_set_tokens(nextok_settings* settings, const char* name,
                                         const nextok_token* tokens, size_t count) {
  return c::guard([&] { c::set(settings, name, c::vector_of(tokens, count, "tokens")); });
}

nextok_status nextok_settings_set_biases(nextok_settings* settings, const char* name,
                                         const nextok_token* tokens, const double* biases,
                                         size_t count) {
  return c::guard([&] {
    const std::span<const double> values = c::span_of(biases, count, "biases");
    std::vector<nextok::TokenBias> pairs;
    for (const nextok_token token : c::span_of(tokens, count, "tokens")) {
      pairs.push_back({token, values[pairs.size()]});
    }
    c::set(settings, name, pairs);
  });
}

nextok_status nextok_settings_unset(nextok_settings* settings, const char* name) {
  return c::guard([&] {
    c::AllOptions& options = c::handle_of(settings, "settings").options;
    c::with_setting(name, [&](const auto& /*setting*/, auto field) { options.take(field); });
  });
}

const nextok_setting_info* nextok_setting_at(size_t index) {
  const nextok_setting_info* info = nullptr;
  c::guard([&] {
    static const c::Catalogue catalogue;
    info = index < catalogue.infos.size() ? &catalogue.infos[index] : nullptr;
  });
  return info;
}
