#include "nextok/json/options.h"

#include <gtest/gtest.h>

#include <array>

#include "support/expect_error.h"

namespace nextok::json {
namespace {

using test::throws;

struct Read {
  ReplySettings options;
  SamplingSettings sampling;
  std::vector<std::string> warnings;
};

Read from(std::string_view text, Source source = Source::request) {
  const Json request = parse(text);
  check_keys<ReplySettings>(request, "a request");
  ReplySettings options;
  read_options(request, options, source);
  return {options, options.part<SamplingSettings>(), options.check()};
}

testing::AssertionResult refused(std::string_view text,
                                 std::initializer_list<std::string_view> words) {
  return throws<InputError>([&] { return from(text); }, words);
}

TEST(JsonText, AnOrderedParseKeepsTheOrderAndTheChecks) {
  const std::string text = R"({"z":[1,-2,0.5,{"b":null,"a":{}}],"a":[],"m":"x","t":true})";
  EXPECT_EQ(parse_ordered(text).dump(), text);
  const auto nested = [](std::size_t depth) {
    return parse_ordered(std::string(depth, '[') + std::string(depth, ']'));
  };
  EXPECT_TRUE(nested(64).is_array());
  EXPECT_TRUE(throws<InputError>([&] { return nested(65); }, {"64 deep"}));
  EXPECT_TRUE(throws<InputError>([] { return parse_ordered(R"({"a":1,"a":2})"); }, {"twice"}));
}

TEST(JsonSettings, NullAndAbsentAreTheDefault) {
  const Read resolved = from(R"({"top_k": null, "seed": null, "logit_bias": null})");
  EXPECT_EQ(resolved.sampling, SamplingSettings{});
  EXPECT_EQ(report(resolved.options)["top_k"], parse(R"({"value": 0, "source": "default"})"));
}

TEST(JsonSettings, EverySettingIsReadAndWrittenBack) {
  const Json request = parse(R"({
    "temperature": 0.5, "top_k": 3, "top_p": 0.25, "min_p": 0.125, "temperature_first": true,
    "top_p_prefilter": 9, "repetition_penalty": 1.5, "repetition_window": -1,
    "presence_penalty": -2, "frequency_penalty": 4, "penalty_window": 7, "penalize_prompt": true,
    "logit_bias": {"5": 1.5}, "banned_tokens": [8], "seed": 11, "draw": "gumbel",
    "dry_multiplier": 0.5, "dry_base": 2, "dry_allowed_length": 3, "dry_penalty_last_n": 4,
    "dry_sequence_breakers": ["x"], "dry_breaker_tokens": [6], "top_n_sigma": 1.5,
    "typical_p": 0.75, "xtc_probability": 1, "xtc_threshold": 0.25, "dynatemp_range": 5,
    "dynatemp_exponent": 6})");
  const Read read = from(dump(request));
  EXPECT_EQ(read.sampling,
            (SamplingSettings{0.5, 3,    0.25, 0.125, true,       9,   1.5, -1,
                              -2,  4,    7,    true,  {{5, 1.5}}, {8}, 11,  Draw::gumbel,
                              0.5, 2,    3,    4,     {"x"},      {6}, 1.5, 0.75,
                              1,   0.25, 5,    6}));
  EXPECT_EQ(Json(write_given(read.options)), request);
}

TEST(JsonSettings, SamplersWithStateAreRefusedUnlessOff) {
  for (const char* text :
       {R"({"mirostat": 2})", R"({"mirostat_mode": true})", R"({"adaptive_target": 0})"}) {
    EXPECT_TRUE(refused(text, {parse(text).begin().key(), "state between draws"}));
  }
  EXPECT_TRUE(from(R"({"mirostat": 0, "adaptive_target": -1})").warnings.empty());
  EXPECT_TRUE(from(R"({"mirostat_tau": 5})").warnings.at(0).starts_with("mirostat_tau has no"));
}

TEST(JsonSettings, TheFirstLayerThatGivesASettingWins) {
  ReplySettings options = from(R"({"top_k": 0, "top_p": null})").options;
  options.fill_from(from(R"({"top_k": 2, "min_p": 0.2})", Source::server).options);
  options.fill_from(from(R"({"top_k": 3, "min_p": 0.3, "top_p": 0.8})", Source::model).options);
  const Json reported = report(options);
  EXPECT_EQ(reported["top_k"], parse(R"({"value": 0, "source": "request"})"));
  EXPECT_EQ(reported["min_p"], parse(R"({"value": 0.2, "source": "server"})"));
  EXPECT_EQ(reported["top_p"], parse(R"({"value": 0.8, "source": "model"})"));
  EXPECT_TRUE(options.check().empty()) << "only what the request gives is warned of";
}

TEST(JsonSettings, WarnsOfWhatTheRequestLeavesIdle) {
  const auto warnings = from(R"({"top_p": 0.5, "penalty_window": 4, "seed": 0})").warnings;
  ASSERT_EQ(warnings.size(), 3U);
  EXPECT_TRUE(warnings[0].starts_with("top_p has no effect at temperature 0"));
  EXPECT_TRUE(warnings[1].starts_with("penalty_window has no effect with the other settings"));
  EXPECT_TRUE(warnings[2].starts_with("seed has no effect at temperature 0"));
  EXPECT_TRUE(from(R"({"top_p": 0.5, "seed": 0, "temperature": 1})").warnings.empty());
}

TEST(JsonSettings, TwoSpellingsMustAgree) {
  EXPECT_EQ(from(R"({"repeat_penalty": 2})").sampling.repetition_penalty, 2);
  EXPECT_EQ(from(R"({"repeat_penalty": 2, "repetition_penalty": 2.0})").sampling.repetition_penalty,
            2);
  EXPECT_TRUE(refused(R"({"repeat_penalty": 2, "repetition_penalty": 1.5})",
                      {"repeat_penalty", "repetition_penalty", "2", "1.5"}));
  EXPECT_TRUE(refused(R"({"repeat_penalty": 0})", {"repeat_penalty", "not 0"}));
}

TEST(JsonSettings, SeedsAreSixtyFourBitsSignedOrNot) {
  EXPECT_EQ(from(R"({"seed": -1})").sampling.seed, UINT64_MAX);
  EXPECT_EQ(from(R"({"seed": 18446744073709551615})").sampling.seed, UINT64_MAX);
  EXPECT_EQ(from(R"({"seed": -9223372036854775808})").sampling.seed, std::uint64_t{1} << 63U);
  EXPECT_EQ(from(R"({"seed": 7.0})").sampling.seed, 7U);
  for (const std::string seed :
       {"18446744073709551616", "-9223372036854775809", "9007199254740993.0", "1.5", "\"7\""}) {
    EXPECT_TRUE(refused(R"({"seed": )" + seed + "}", {"seed must be"})) << seed;
  }
}

TEST(JsonSettings, LogitBiasIsAnObjectOrPairs) {
  const std::vector<TokenBias> expected{{3, -2.5}, {4, kBanBias}};
  EXPECT_EQ(from(R"({"logit_bias": {"3": -2.5, "4": false}})").sampling.logit_bias, expected);
  EXPECT_EQ(from(R"({"logit_bias": [[3, -2.5], [4, false]]})").sampling.logit_bias, expected);
  EXPECT_TRUE(refused(R"({"logit_bias": [[3, 1], [3, 1]]})", {"logit_bias", "3", "twice"}));
  EXPECT_TRUE(refused(R"({"logit_bias": {"3": 1, "03": 2}})", {"logit_bias", "3", "twice"}));
  EXPECT_TRUE(refused(R"({"logit_bias": {"3": 1, "3": 2}})", {"logit_bias", "3", "twice"}));
  EXPECT_TRUE(refused(R"({"logit_bias": {"3": 100.5}})", {"logit_bias", "100.5"}));
  EXPECT_TRUE(refused(R"({"logit_bias": {"3": true}})", {"logit_bias", "true"}));
  EXPECT_TRUE(refused(R"({"logit_bias": {"3x": 1}})", {"logit_bias", "3x"}));
  EXPECT_TRUE(refused(R"({"logit_bias": [[4294967299, 1]]})", {"logit_bias", "4294967299"}));
  EXPECT_TRUE(refused(R"({"logit_bias": [3, 1]})", {"logit_bias", "[3,1]"}));
}

TEST(JsonSettings, ErrorsNameTheSettingAndTheValue) {
  for (const auto& [key, value] :
       std::vector<std::pair<std::string, std::string>>{{"temperature", "-0.5"},
                                                        {"temperature", "true"},
                                                        {"top_p", "\"0.9\""},
                                                        {"top_k", "-2"},
                                                        {"top_k", "1.5"},
                                                        {"top_k", "18446744073709551615"},
                                                        {"penalize_prompt", "1"},
                                                        {"banned_tokens", "3"},
                                                        {"draw", "\"best\""}}) {
    EXPECT_TRUE(refused(dump({{key, parse(value)}}), {key, value}));
  }
  EXPECT_TRUE(refused(R"({"banned_tokens": [-4]})", {"banned_tokens", "-4"}));
  EXPECT_TRUE(refused(R"({"topk": 1})", {"unknown", "topk"}));
  EXPECT_TRUE(refused(R"({"": 1})", {"unknown"}));
  EXPECT_TRUE(refused("[]", {"object"}));
}

TEST(JsonText, RefusesWhatAParserWouldLoseOrChokeOn) {
  EXPECT_TRUE(refused(R"({"top_k": 1, "logit_bias": {"1": 1}, "top_k": 2})", {"top_k", "twice"}));
  EXPECT_TRUE(refused(R"({"temperature": 1e999})", {"1e999"}));
  EXPECT_TRUE(refused(R"({"temperature": NaN})", {"not JSON"}));
  EXPECT_TRUE(refused(std::string("{}\0{", 4), {"NUL"}));
  EXPECT_TRUE(refused(std::string(100000, '['), {"nested"}));
  EXPECT_EQ(parse(R"({"a": {"a": 1}, "b": {"a": 2}})")["b"]["a"], 2);
  EXPECT_EQ(dump("a\xFF"), "\"a\xEF\xBF\xBD\"");
}

// In quadratic time this would take minutes.
TEST(JsonText, ReadsALongListOfObjects) {
  constexpr std::size_t kCount = 1'000'000;
  std::string text = "[{}";
  for (std::size_t i = 1; i < kCount; ++i) {
    text += ",{}";
  }
  EXPECT_EQ(parse(text + "]").size(), kCount);
}

struct Limits {
  std::int64_t size = 5;
  JsonValue shape = {};
};

auto table_of(std::type_identity<Limits> /*part*/) {
  using Field = std::variant<std::int64_t Limits::*, JsonValue Limits::*>;
  static constexpr std::array<Setting<Field>, 2> kTable{
      {{"size", &Limits::size, "positive", "", {.min = 1}}, {"shape", &Limits::shape}}};
  return std::span(kTable);
}

TEST(JsonOptions, ServeAnyStructThatHasATable) {
  OrderedJson fields = parse_ordered(R"({"shape": {"b": 1, "a": 2}, "top_k": 1})");
  OptionSet<Limits> options;
  read_options(fields, options, Source::server);
  EXPECT_EQ(write_given(options).dump(), R"({"shape":{"b":1,"a":2}})");
  EXPECT_EQ(options.get(&Limits::size), 5);
  EXPECT_EQ(options.source("shape"), Source::server);
}

}  // namespace
}  // namespace nextok::json
