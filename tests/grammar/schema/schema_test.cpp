// Which texts a schema allows, and which schemas are refused.

#include <fmt/format.h>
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
        ASSERT_EQ(integers.accepts(std::to_string(value)), value >= least && value < most)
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

// For what GBNF cannot say.
void expect_accepts(std::string_view schema, bool is_open, Texts in, Texts out) {
  const Grammar given = Grammar::from_json_schema(schema, true, is_open);
  for (const auto& [texts, wanted] : {std::pair(in, true), std::pair(out, false)}) {
    for (const std::string_view text : texts) {
      EXPECT_EQ(given.accepts(text), wanted) << schema << ' ' << text;
    }
  }
}

TEST(Schema, OpenObjectsTakeAnyOrderAndUndeclaredKeys) {
  expect_accepts(
      R"({"properties": {"a": {"const": 1}, "b": {"const": 2}}, "required": ["a"],
                     "additionalProperties": {"type": "null"}})",
      true, {R"({"b":2,"ab":null,"a":1})", R"({"":null,"a":1})", "7"},
      {R"({"b":2})", R"({"a":1,"b":null})", R"({"a":1,"a":1})", R"({"a":1,"\u0061":null})"});
}

TEST(Schema, AnObjectWithNoNamedKeysGetsThoseThatItAllows) {
  expect_accepts(R"({"type": "object", "properties": {}})", false, {"{}", R"({"a":1,"b":[]})"},
                 {R"({"a":1,"a":2})", R"({"\n":1,"\u000a":2})"});
  expect_accepts(R"({"patternProperties": {"^x": {"const": 1}, "y$": {"type": "integer"}},
                     "additionalProperties": false, "minProperties": 2})",
                 false, {R"({"xy":1,"y":2})"},
                 {R"({"x":1})", R"({"xy":2,"y":2})", R"({"x":1,"z":1})"});
}

TEST(Schema, UniqueItemsAreComparedAsValues) {
  expect_accepts(
      R"({"uniqueItems": true})", true,
      {R"([1,1.5,"1",true,[1],[[1]],{"a":1},{"a":2},{"a":1,"b":1},[],{}])", "[[1,2],[2,1]]"},
      {"[1,2,1]", "[1,1.0]", "[0,-0]", R"(["a","\u0061"])", "[[1, 2],[1,2 ]]",
       R"([{"a":1,"b":[]},{"b":[],"a":1}])"});
}

TEST(Schema, ContainsIsCounted) {
  expect_schema(R"({"contains": {"const": 1}, "minContains": 2, "maxContains": 3, "maxItems": 4})",
                {"[1,1]", R"([1,"a",1,1])"},
                {"[]", "[1,2]", "[1,1,1,1]", "[1,1,1,1.0]", "[1,1,2,2,2]"});
  const Grammar any = Grammar::from_json_schema(R"({"contains": {"type": "integer"}})");
  EXPECT_TRUE(any.accepts("[" + times("1,", 5000) + "1]"));
}

TEST(Schema, StepsAreDecimal) {
  expect_schema(R"({"multipleOf": 0.01, "minimum": 0})", {"0.07", "19.990", "3"},
                {"0.075", "-0.01"});
  expect_schema(R"({"type": "integer", "multipleOf": 1.5})", {"0", "-3", "12"}, {"1.5", "4"});
  expect_schema(R"({"multipleOf": 3000000})", {"0", "6000000", "30000000"}, {"300000", "4000000"});
  expect_accepts(
      R"({"type": "integer", "multipleOf": 1024, "minimum": -9007199254740991, "maximum": 9007199254740991})",
      false, {"-2048", "9007199254739968"}, {"512", "9007199254740992"});
}

TEST(Schema, LongBoundsAreCounted) {
  const Grammar given = Grammar::from_json_schema(R"({"maxLength": 100000, "pattern": "^(aé)*$"})");
  EXPECT_TRUE(given.accepts('"' + times("aé", 50'000) + '"'));
  EXPECT_FALSE(given.accepts('"' + times("aé", 50'001) + '"'));
  EXPECT_TRUE(
      Grammar::from_json_schema(R"({"maxItems": 2147483647, "maxLength": 1e30})").accepts("[1]"));
}

TEST(Schema, UnionsNegationsAndConditionsAreExact) {
  expect_schema(R"({"oneOf": [{"type": "integer"}, {"type": "number", "minimum": 2}]})",
                {"1", "2.5"}, {"2", "1.5", "2.0"});
  expect_schema(R"({"type": "string", "not": {"anyOf": [{"enum": ["a"]}, {"pattern": "b"}]}})",
                {R"("")", R"("aa")"}, {R"("a")", R"("\u0061")", R"("cb")"});
  expect_schema(
      R"({"properties": {"a": true, "b": true}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
      {R"({"a":1})", R"({"b":1})"}, {"{}", R"({"a":1,"b":1})"});
  expect_schema(
      R"({"properties": {"a": {"enum": [1, 2]}, "b": true, "c": true}, "dependencies": {"c": ["b"]},
                    "if": {"properties": {"a": {"const": 1}}}, "else": {"required": ["b"]}})",
      {R"({"a":1})", R"({"a":2,"b":0,"c":0})"}, {R"({"a":2})", R"({"a":1,"c":0})"});
}

TEST(Schema, ABranchWithNoTypeKeepsToTheTypesOfItsKeywords) {
  const std::string_view schema = R"({"anyOf": [{"required": ["a"]}, {"enum": ["x", null]}]})";
  expect_schema(schema, {R"({"a":1})", R"("x")", "null"}, {R"("y")", "true", "[]"});
  expect_accepts(schema, true, {R"("y")", "true", "[]"}, {"{}"});
  expect_schema(R"({"type": ["string", "null"], "allOf": [{"maxLength": 0}]})", {"null"}, {"1"});
}

TEST(Schema, ManyOverlappingObjectsAvoidEachOthersKeys) {
  std::string branches;
  for (const std::string name : {"a", "b", "c", "d", "e", "f", "g"}) {
    branches += fmt::format(R"({{"type": "object", "required": ["{0}"], "properties":
        {{"{0}": {1}, "{0}1": {1}, "{0}2": {1}, "{0}3": {1}}}}},)",
                            name, R"({"type": "null"})");
  }
  const std::string schema = R"({"oneOf": [)" + branches + "false]}";
  expect_accepts(schema, true, {R"({"c2":null,"c":null,"a1":1})"},
                 {R"({"a":null,"g":null})", "{}"});
  EXPECT_TRUE(throws<InputError>(
      [&] { return Grammar::from_json_schema(R"({"not": )" + schema + "}"); }, {"oneOf at #/not"}));
}

TEST(Schema, UniqueItemsMayNeedAllTheValuesThatThereAre) {
  for (
      const auto& [items, count] :
      {std::pair(R"({"type": "integer", "minimum": -10, "maximum": 10})", 21),
       std::pair(
           R"({"prefixItems": [{"enum": [1, 2]}, {"enum": [1, 2, 3]}], "minItems": 2, "maxItems": 2})",
           6),
       std::pair(R"({"enum": [{"a": 1}, {"a": 2}, [], "a"]})", 4)}) {
    const auto needing = [schema = std::string(items)](int least) {
      return Grammar::from_json_schema(
          fmt::format(R"({{"uniqueItems": true, "items": {}, "minItems": {}}})", schema, least));
    };
    EXPECT_NO_THROW(needing(count)) << items;
    EXPECT_TRUE(throws<InputError>([&, more = count + 1] { return needing(more); }, {"distinct"}));
  }
}

TEST(Schema, FormatsTakeNoInvalidString) {
  for (const auto& [format, valid, invalid] :
       {std::tuple("hostname", times("a.", 126) + "a", times("a.", 127) + "a"),
        std::tuple("email", std::string("a@[127.0.0.1]"), std::string("a@[127.0.0.300]")),
        std::tuple("uri", std::string("ldap://[2001:db8::7]/c"), std::string("http://[:::::]/")),
        std::tuple("ipv6", std::string("::ffff:1.2.3.4"), std::string("1::2::3")),
        std::tuple("cidrv4", std::string("1.2.3.4/8"), std::string("1.2.3.4")),
        std::tuple("regex", std::string("^(abc)+"), std::string("^(abc]"))}) {
    expect_accepts(fmt::format(R"({{"format": "{}"}})", format), true, {'"' + valid + '"'},
                   {'"' + invalid + '"'});
  }
}

TEST(Schema, ManyTitledConstantsAreOneList) {
  std::string branches;
  for (int index = 0; index < 5000; ++index) {
    branches += R"({"title": "t", "const": "v)" + std::to_string(index) + "\"},";
  }
  expect_accepts(R"({"oneOf": [)" + branches + R"({"const": "v7"}]})", false, {R"("v4999")"},
                 {R"("v7")", R"("v")"});
}

TEST(Schema, NestedUnionsCostTheirSum) {
  const Grammar given = Grammar::from_json_schema(R"({"anyOf": [{"const": 1},
      {"type": "array", "items": {"$ref": "#"}}, {"type": "array", "items": {"$ref": "#"}, "maxItems": 5}]})");
  EXPECT_TRUE(given.accepts(times("[", 200) + "1" + times("]", 200)));
}

TEST(Schema, ReferencesFollowIdsAndAnchors) {
  expect_schema(
      R"({"$id": "https://x.test/a/root", "$defs": {"n": {"const": 1}, "b": {"$anchor": "top", "const": 3},
      "inner": {"$id": "../b/inner", "$defs": {"n": {"const": 2}}, "$ref": "#/$defs/n"}},
      "anyOf": [{"$ref": "x/../../b/./inner"}, {"$ref": "root#top"}]})",
      {"2", "3"}, {"1"});
  expect_schema(R"({"$schema": "http://json-schema.org/draft-04/schema#", "id": "urn:a",
      "definitions": {"a": {"id": "#a", "minimum": 1, "exclusiveMinimum": true}},
      "items": {"$ref": "#a", "maximum": 0}})",
                {"[2]"}, {"[1]"});
}

TEST(Schema, UnknownKeywordsAndFormatsAreAnnotations) {
  expect_schema(
      R"({"type": "string", "format": "colour", "javaType": 1, "required": true, "nullable": true})",
      {R"("a")", "null"}, {"1"});
  expect_schema(R"({"allOf": [{"type": "integer", "format": "int32"}], "nullable": true})",
                {"1", "null"}, {R"("")"});
}

TEST(Schema, NullableAddsNoValueToConstants) {
  expect_schema(R"({"const": 1, "nullable": true})", {"1"}, {"null"});
  expect_schema(R"({"enum": [1], "nullable": true})", {"1"}, {"null"});
}

TEST(Schema, WhatIsNotEnforcedIsNamed) {
  for (
      const auto& [schema, name] :
      {std::pair(R"({"items": {"pattern": "\\bx"}})", "pattern at #/items is not enforced"),
       std::pair(R"({"pattern": "a.{20}$"})", "too complex"),
       std::pair(R"({"multipleOf": 0.123456789})", "multipleOf"),
       std::pair(R"({"not": {"dependentSchemas": {"a": {"unevaluatedProperties": false,
            "anyOf": [{"properties": {"a": true}}, {"properties": {"b": true}}]}}}})",
                 "unevaluatedProperties at"),
       std::pair(R"({"not": {"uniqueItems": true}})", "uniqueItems at #/not"),
       std::pair(
           R"({"contains": true, "items": true, "prefixItems": [{"const": 1}], "maxItems": 99999})",
           "contains"),
       std::pair(R"({"items": {"pattern": "^a$"}, "uniqueItems": true, "minItems": 2})",
                 "distinct")}) {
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
        std::pair(R"({"$ref": "other.json"})", "#/$ref must be a reference"),
        std::pair(R"({"required": true})", "#/required must be of the type array"),
        std::pair(R"({"required": ["a"], "properties": {"a": {"type": "string", "const": 1}}})",
                  "its part at #/properties/a"),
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
