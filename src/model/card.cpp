#include "model/card.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "gguf/keys.h"
#include "nextok/sampling/settings.h"

namespace nextok::model {
namespace {

// The file's text is untrusted, and a warning must be one line that is safe in a terminal.
std::string printable(std::string text) {
  constexpr std::size_t kMaxLength = 200;
  if (text.size() > kMaxLength) {
    text = text.substr(0, kMaxLength) + "...";
  }
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

std::string describe(const gguf::Value& value) {
  return printable(std::visit([](const auto& held) { return fmt::format("{}", held); }, value));
}

// A value that is not a number gives NaN, which no setting accepts.
double as_number(const gguf::Value& value) {
  if (const auto* single = std::get_if<float>(&value); single && std::isfinite(*single)) {
    // The shortest decimal that rounds to the float is what its author wrote: 0.8, not 0.800000012.
    return nlohmann::json::parse(fmt::format("{}", *single)).get<double>();
  }
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return static_cast<double>(*integer);
  }
  const auto* number = std::get_if<double>(&value);
  return number ? *number : std::numeric_limits<double>::quiet_NaN();
}

void read_setting(const gguf::CardKey& key, const gguf::Value& value, Card& card) {
  const auto settings = sampling_settings();
  const auto& setting = *std::find_if(settings.begin(), settings.end(),
                                      [&](const auto& each) { return each.name == key.setting; });
  const double number = as_number(value);
  const bool whole = number == std::trunc(number) && std::abs(number) < 0x1p63;
  if (!setting.range.contains(number) || (key.integer && !whole)) {
    card.warnings.push_back(fmt::format("the model card's {} is ignored: it must be {}, but is {}",
                                        key.setting, setting.valid, describe(value)));
  } else if (key.integer) {
    card.settings[key.setting] = static_cast<std::int64_t>(number);
  } else {
    card.settings[key.setting] = number;
  }
}

// The tokenizer reads this key, and skips it if it is not a list of ids.
void check_end_tokens(const gguf::File& file, Card& card) {
  const gguf::Value* value = file.find(gguf::kEndTokensKey);
  if (value == nullptr) {
    return;
  }
  const auto* ids = std::get_if<std::vector<std::int64_t>>(value);
  const auto* tokens = std::get_if<base::StringList>(file.find("tokenizer.ggml.tokens"));
  const std::int64_t size = tokens ? std::ssize(*tokens) : 0;
  const auto is_token = [&](std::int64_t id) { return id >= 0 && id < size; };
  if (ids == nullptr || !std::all_of(ids->begin(), ids->end(), is_token)) {
    card.warnings.push_back(
        fmt::format("the model's {} is ignored: it must be token ids, but is {}",
                    gguf::kEndTokensKey, describe(*value)));
  }
}

}  // namespace

Card read_card(const gguf::File& file) {
  Card card;
  for (const auto& entry : file.metadata()) {
    const std::string& name = entry.first;
    const auto* known = std::find_if(gguf::kCardKeys.begin(), gguf::kCardKeys.end(),
                                     [&](const gguf::CardKey& key) { return key.key == name; });
    if (known != gguf::kCardKeys.end()) {
      read_setting(*known, entry.second, card);
      continue;
    }
    if (name == "nextok.sampling.suppress_tokens" &&
        file.find(gguf::kSuppressTokensKey) != nullptr) {
      continue;  // It is an excerpt of that list, which takes effect.
    }
    for (const std::string_view prefix : {gguf::kStandardCardPrefix, gguf::kOwnCardPrefix}) {
      if (name.starts_with(prefix)) {
        card.warnings.push_back(
            fmt::format("the model card's {} ({}) is ignored: it is not supported",
                        printable(name.substr(prefix.size())), describe(entry.second)));
      }
    }
  }
  check_end_tokens(file, card);
  return card;
}

}  // namespace nextok::model
