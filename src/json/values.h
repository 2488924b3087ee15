#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/text.h"
#include "nextok/decode/settings.h"
#include "nextok/sampling/settings.h"
#include "nextok/setting.h"

// One read() and one write() for each type that a setting can have.
namespace nextok::json {

// What a value is called and what it may be.
struct Rule {
  std::string_view name;
  std::string_view valid;  // To follow "must be".
  SettingRange range = {};
};

// Each replaces `out`, or throws SettingError with the rule's name and the value.
void read(const Json& value, const Rule& rule, double& out);
void read(const Json& value, const Rule& rule, std::int64_t& out);
void read(const Json& value, const Rule& rule, bool& out);
void read(const Json& value, const Rule& rule, std::vector<TokenBias>& out);
void read(const Json& value, const Rule& rule, std::vector<Token>& out);
void read(const Json& value, const Rule& rule, std::optional<std::uint64_t>& out);
void read(const Json& value, const Rule& rule, Draw& out);
void read(const Json& value, const Rule& rule, LogprobLevel& out);
void read(const Json& value, const Rule& rule, std::vector<std::string>& out);

Json write(double number);
Json write(std::int64_t number);
Json write(bool truth);
Json write(const std::vector<TokenBias>& biases);
Json write(const std::vector<Token>& tokens);
Json write(const std::optional<std::uint64_t>& seed);
Json write(Draw draw);
Json write(LogprobLevel level);
Json write(const std::vector<std::string>& texts);

// The member of an object, unless it is absent or null: both mean "not given".
const Json* given(const Json& object, std::string_view key);

}  // namespace nextok::json
