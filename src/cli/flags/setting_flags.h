#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "json/text.h"

namespace nextok::cli {

enum class FlagForm : std::uint8_t {
  toggle,  // Alone, or with =true or =false.
  single,
  list,   // Repeats, and each use may hold several values between commas.
  pairs,  // A list of KEY=VALUE.
  texts,  // Repeats, and each use is one text, whatever it holds.
};

// A flag that sets one key of a request.
struct SettingFlag {
  std::string key;
  FlagForm form = FlagForm::single;
  std::string value_name;
  std::string help;

  // top_k is --top-k.
  [[nodiscard]] std::string name() const;
};

// One flag for each spelling of each setting.
std::vector<SettingFlag> sampling_flags();
std::vector<SettingFlag> decode_flags();

// The flags that a command line gave, as typed.
struct GivenFlag {
  SettingFlag flag;
  std::vector<std::string> values;
};

// The flags as a JSON request, so that both are checked by one reader, in the same words.
json::Json to_request(const std::vector<GivenFlag>& flags);

// The same, with the two settings that --logprobs stands for.
json::Json to_request(const std::vector<GivenFlag>& flags, std::optional<std::size_t> logprobs);

}  // namespace nextok::cli
