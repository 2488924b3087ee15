// Which texts a schema allows, and which schemas are refused.

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "grammar/language.h"
#include "nextok/error.h"
#include "support/expect_error.h"

namespace nextok::test {
namespace {

void expect_schema(std::string_view schema, Texts in, Texts out) {
  SCOPED_TRACE(schema);
  expect_language(Grammar::from_json_schema(schema), in, out);
}

TEST(Schema, ObjectsKeepTheirOrderAndSkipWhatIsOptional) {
  expect_schema(R"({"properties": {"b": {"type": "null"}, "a": {"const": 1}, "c": true, "d": false},
                    "required": ["a"]})",
                {R"({"a":1})", R"({ "b": null, "a": 1, "c": [{}, "x"] })", "{\n  \"a\": 1\n}"},
                {"{}", R"({"a":1,"b":null})", R"({"a":1,})", R"({"a":1,"d":1})", R"({"a":1,"e":1})",
                 R"({  "a":1})", R"( {"a":1})", "{\n\n\"a\":1}"});
  expect_schema(R"({"additionalProperties": {"type": "boolean"}, "propertyNames": {"maxLength": 1},
                    "minProperties": 1, "maxProperties": 2})",
                {R"({"a":true,"b":false})"},
                {"{}", R"({"ab":true})", R"({"a":1})", R"({"a":true,"b":true,"c":true})"});
}

TEST(Schema, ArraysHaveBoundsAndTuples) {
  expect_schema(R"({"items": {"const": 1}, "minItems": 2, "maxItems": 3})", {"[1,1]", "[1, 1, 1]"},
                {"[]", "[1]", "[1,1,1,1]"});
  expect_schema(R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3}})",
                {"[]", "[1]", "[1,2]", "[1,2,3,3]"}, {"[2]", "[1,3]", "[1,2,2]"});
  expect_schema(R"({"items": [{"const": 1}], "additionalItems": false})", {"[1]"}, {"[1,1]"});
  expect_schema(R"({"maxItems": 0})", {"[]"}, {"[1]"});
}

TEST(Schema, StringsCountCharactersAndEscapeValidly) {
  expect_schema(R"({"minLength": 1, "maxLength": 2})",
                {R"("é😀")", R"("\ud83d\uDE00\n")", R"("\u00E9")"},
                {R"("")", R"("abc")", R"("\ud83d")", R"("\ude00")", R"("\x")", "\"\n\"", R"("\")"});
  expect_schema(R"({"pattern": "^(?!.*\\.\\.)[a-c.\"]+$", "maxLength": 3})",
                {R"("a.b")", R"("\"")"}, {R"("a..")", R"("abca")", R"(""")", R"("d")"});
  expect_schema(R"({"pattern": "ab|^c"})", {R"("xaby")", R"("cx")"}, {R"("xc")"});
  expect_schema(R"({"format": "date", "pattern": "^2"})", {R"("2024-02-29")", R"("2000-02-29")"},
                {R"("2023-02-29")", R"("2100-02-29")", R"("2024-04-31")", R"("1999-01-01")"});
}

TEST(Schema, NumbersKeepToTheirBounds) {
  for (const int least : {-1200, -100, -7, 0, 1, 95}) {
    for (const int most : {least + 2, least + 105, least + 1207}) {
      const Grammar integers =
          Grammar::from_json_schema(R"({"type": "integer", "minimum": )" + std::to_string(least) +
                                    R"(, "exclusiveMaximum": )" + std::to_string(most) + "}");
      for (int value = -1300; value < 1400; ++value) {
        ASSERT_EQ(matches(integers, std::to_string(value)), value >= least && value < most)
            << value << " in " << least << ' ' << most;
      }
    }
  }
  expect_schema(R"({"exclusiveMinimum": -0.25, "maximum": 1.5})",
                {"-0.2499", "-0.1", "0", "0.0", "1", "1.5", "1.500"},
                {"-0.25", "-0.250", "-1", "1.501", "2", "1.", "01", "1e5", "-0"});
  expect_schema(R"({"exclusiveMinimum": 0, "exclusiveMaximum": 1})", {"0.001", "0.99"},
                {"0", "0.0", "1", "0.99999999999999999"});
  expect_schema(R"({"type": "integer", "minimum": 0.5, "maximum": 9007199254740991})",
                {"1", "9007199254740991"}, {"0", "1.5", "9007199254740992"});
}

TEST(Schema, KeywordsBesideReferencesAndUnionsHoldToo) {
  expect_schema(R"({"$defs": {"a/b": {"enum": [1, 5, "x", "xyz"]}}, "$ref": "#/$defs/a~1b",
                    "minimum": 2, "allOf": [{"maxLength": 2}]})",
                {"5", R"("x")"}, {"1", R"("xyz")"});
  expect_schema(R"({"type": "integer", "minimum": 1, "anyOf": [{"maximum": 2}, {"const": 9}]})",
                {"1", "2", "9"}, {"0", "3"});
  expect_schema(R"({"oneOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#"}}]})",
                {"null", "[[null],[]]"}, {"[1]"});
}

TEST(Schema, WhatIsNotEnforcedIsNamed) {
  for (const auto& [schema, name] :
       {std::pair(R"({"items": {"uniqueItems": true}})", "uniqueItems at #/items is not enforced"),
        std::pair(R"({"multipleOf": 2})", "multipleOf"), std::pair(R"({"not": {}})", "not at #"),
        std::pair(R"({"maxlength": 2})", "maxlength"),
        std::pair(R"({"format": "password"})", "password"),
        std::pair(R"({"pattern": "\\bx"})", "pattern"),
        std::pair(R"({"pattern": "a.{20}$"})", "too complex"),
        std::pair(R"({"maxLength": 1000000})", "maxLength"),
        std::pair(R"({"enum": ["a"], "pattern": "b"})", "beside enum"),
        std::pair(R"({"oneOf": [{"type": "number"}, {"type": "integer"}]})", "oneOf")}) {
    const std::string_view given = schema;
    EXPECT_TRUE(throws<InputError>([&] { return Grammar::from_json_schema(given); }, {name}));
    const Grammar lenient = Grammar::from_json_schema(schema, false);
    ASSERT_EQ(lenient.warnings().size(), 1) << schema;
    EXPECT_NE(lenient.warnings()[0].find(name), std::string::npos);
  }
}

TEST(Schema, FaultsAreNamed) {
  for (const auto& [schema, cause] :
       {std::pair("{", "json_schema: "), std::pair("false", "no text"),
        std::pair(R"({"minimum": 2, "maximum": 1})", "no text"),
        std::pair(R"({"properties": {"a": {"$ref": "#"}}, "required": ["a"]})", "no text"),
        std::pair(R"({"$ref": "#"})", "refers to itself"),
        std::pair(R"({"$ref": "other.json"})", "#/$ref must be a pointer"),
        std::pair(R"({"type": "text"})", "#/type must be"),
        std::pair(R"({"properties": {"a": 1}})", "#/properties/a must be a schema"),
        std::pair(R"({"minItems": -1})", "#/minItems must be")}) {
    const std::string_view given = schema;
    EXPECT_TRUE(
        throws<InputError>([&] { return Grammar::from_json_schema(given, false); }, {cause}));
  }
  const std::string unions =
      R"({"allOf": [)" + times(R"({"anyOf": [{"minimum": 1}, {"minimum": 2}]},)", 40) + "true]}";
  EXPECT_TRUE(throws<InputError>([&] { return Grammar::from_json_schema(unions); }, {"more than"}));
}

}  // namespace
}  // namespace nextok::test
