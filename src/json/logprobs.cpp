#include "nextok/json/logprobs.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::json {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::string_view kFinalTarget = "final_target";

[[noreturn]] void refuse(std::string_view what, const Json& value) {
  throw InputError("a logprob report has " + excerpt(value) + " for " + std::string(what));
}

Json finite_or_null(double number) { return std::isfinite(number) ? Json(number) : Json(); }

double number_or(const Json& value, double if_null) {
  return value.is_null() ? if_null : value.get<double>();
}

template <class Integer>
Integer read_integer(const Json& value, std::string_view what) {
  if (!value.is_number_integer() || value < 0 || value > std::numeric_limits<Integer>::max()) {
    refuse(what, value);
  }
  return value.get<Integer>();
}

const Json& list_at(const Json& object, const char* key) {
  if (!object.at(key).is_array()) {
    refuse(key, object.at(key));
  }
  return object.at(key);
}

// `text` is for people. Only `bytes` can hold part of a character.
Json write_token(Token token, const std::string& bytes) {
  return {{"token", token},
          {"text", base::to_utf8(bytes)},
          {"bytes", std::vector<std::uint8_t>(bytes.begin(), bytes.end())}};
}

std::string read_bytes(const Json& object) {
  std::string bytes;
  for (const Json& byte : list_at(object, "bytes")) {
    bytes += static_cast<char>(read_integer<std::uint8_t>(byte, "a byte"));
  }
  return bytes;
}

Json write_scores(const TokenScores& scores) {
  Json alternatives = Json::array();
  for (const auto& [token, bytes, logprob] : scores.alternatives) {
    alternatives.emplace_back(write_token(token, bytes))["logprob"] = logprob;
  }
  return {{"logprob", finite_or_null(scores.logprob)},
          {"entropy", scores.entropy},
          {"margin", finite_or_null(scores.margin)},
          {"top_logprobs", std::move(alternatives)}};
}

TokenScores read_scores(const Json& object) {
  TokenScores scores = {.logprob = number_or(object.at("logprob"), -kInfinity),
                        .entropy = object.at("entropy").get<double>(),
                        .margin = number_or(object.at("margin"), kInfinity)};
  for (const Json& each : list_at(object, "top_logprobs")) {
    scores.alternatives.push_back({.token = read_integer<Token>(each.at("token"), "a token"),
                                   .bytes = read_bytes(each),
                                   .logprob = each.at("logprob").get<double>()});
  }
  return scores;
}

Json write_record(const TokenRecord& record) {
  Json object = record.token ? write_token(*record.token, record.bytes) : Json::object();
  object["redacted"] = record.redacted();
  object["region"] = to_string(record.region);
  object["source"] = kFinalTarget;
  object["raw"] = write_scores(record.raw);
  object["policy"] = write_scores(record.policy);
  return object;
}

Region read_region(const Json& value) {
  for (const Region region :
       {Region::visible, Region::reasoning, Region::tool_call, Region::markup}) {
    if (value == Json(to_string(region))) {
      return region;
    }
  }
  refuse("a region", value);
}

TokenRecord read_record(const Json& object) {
  if (object.at("source") != Json(kFinalTarget)) {
    refuse("a source", object.at("source"));
  }
  TokenRecord record = {.region = read_region(object.at("region")),
                        .raw = read_scores(object.at("raw")),
                        .policy = read_scores(object.at("policy"))};
  if (!object.at("redacted").get<bool>()) {
    record.token = read_integer<Token>(object.at("token"), "a token");
    record.bytes = read_bytes(object);
  }
  return record;
}

Json write_summary(const LogprobSummary& summary) {
  return {{"mean", finite_or_null(summary.mean)}, {"min", finite_or_null(summary.min)}};
}

LogprobSummary read_summary(const Json& object) {
  return {.mean = number_or(object.at("mean"), -kInfinity),
          .min = number_or(object.at("min"), -kInfinity)};
}

}  // namespace

Json write(Token token, const Logprobs& logprobs) {
  Json top = Json::array();
  for (const TokenLogprob& entry : logprobs.top) {
    top.push_back({{"token", entry.token}, {"logprob", entry.logprob}});
  }
  return {{"token", token}, {"logprob", logprobs.logprob}, {"top_logprobs", std::move(top)}};
}

Json write(const LogprobReport& report) {
  Json tokens = Json::array();
  for (const TokenRecord& record : report.tokens) {
    tokens.push_back(write_record(record));
  }
  return {{"count", report.count},
          {"raw", write_summary(report.raw)},
          {"policy", write_summary(report.policy)},
          {"tokens", std::move(tokens)}};
}

LogprobReport read_logprob_report(const Json& value) {
  try {
    LogprobReport report = {.count = read_integer<std::uint32_t>(value.at("count"), "the count"),
                            .raw = read_summary(value.at("raw")),
                            .policy = read_summary(value.at("policy"))};
    for (const Json& record : list_at(value, "tokens")) {
      report.tokens.push_back(read_record(record));
    }
    return report;
  } catch (const Json::exception& error) {
    throw InputError(std::string("not a logprob report: ") + error.what());
  }
}

}  // namespace nextok::json
