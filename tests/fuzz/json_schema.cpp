// The input is a JSON schema, whose patterns are regular expressions.

#include <nlohmann/json.hpp>

#include "fuzz/grammar_texts.h"

namespace nextok::fuzz {
namespace {

bool is_json(const std::string& text) {
  try {
    return !nlohmann::json::parse(text).is_discarded();
  } catch (const nlohmann::json::parse_error&) {
    return false;
  } catch (const nlohmann::json::out_of_range&) {
    return true;  // A number that is too large for a double.
  }
}

}  // namespace

std::vector<std::string> seeds() {
  return {
      R"({"type": "object", "required": ["a"], "additionalProperties": false, "properties": {
          "a": {"type": "integer", "minimum": -12, "exclusiveMaximum": 345},
          "b": {"type": ["number", "null"], "exclusiveMinimum": 0.25, "maximum": 7.5}}})",
      R"({"type": "array", "prefixItems": [{"const": {"a": [1.5]}}, {"enum": ["é\n", 2, null]}],
          "items": {"type": "string", "minLength": 1, "maxLength": 3}, "minItems": 1, "maxItems": 4})",
      R"({"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [{"type": "boolean"},
          {"type": "object", "additionalProperties": {"$ref": "#"}}]}}})",
      R"({"allOf": [{"type": "integer", "multipleOf": 10}, {"oneOf": [{"maximum": 5}, false]}]})",
      R"({"anyOf": [{"type": "string", "format": "date-time"}, {"format": "uuid", "not": {}}]})",
      R"({"type": "string", "pattern": "^(?:[a-f\\d]{2,3}|\\w+?\\.)*[^\"\\s]\\u00e9\\x41.$"})",
      R"({"type": "string", "pattern": "(?<name>a|b)?\\D{2,}", "maxLength": 9})",
      R"({"items": {"properties": {"a": {"enum": [1, []]}}, "maxProperties": 1}, "uniqueItems": true,
          "contains": {"required": ["a"]}, "minItems": 2})",
      R"({"patternProperties": {"^(?!b).": {"$id": "a", "nullable": true}}, "minProperties": 1,
          "if": {"propertyNames": {"const": "a"}}, "then": false, "dependencies": {"a": ["b"]}})"};
}

void run(std::string_view input) {
  for (const bool is_open : {false, true}) {
    const Grammar given = Grammar::from_json_schema(input, false, is_open);
    // GBNF has keys in one order, even those that patterns or negations ask for.
    const bool has_exact_gbnf = !is_open && !given.gbnf().starts_with('#');
    for (const std::string& text : checked_texts(given, has_exact_gbnf)) {
      require(is_json(text), "a schema's grammar gives JSON");
    }
  }
}

}  // namespace nextok::fuzz
