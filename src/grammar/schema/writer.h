#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/schema/json_rules.h"
#include "grammar/schema/reader.h"

namespace nextok::grammar {

struct SchemaRules {
  Symbol root;
  std::vector<std::string> unenforced;  // A sentence for each keyword that the rules ignore.
};

// Adds rules for JSON that is valid under a schema, though not for all such JSON: for example, keys
// come in the schema's order. Throws InputError for a schema that is malformed or past a limit.
SchemaRules write_schema(const json::OrderedJson& schema, bool only_objects, Rules& rules);

// What an object may hold: these properties in this order, or else any keys.
struct ObjectShape {
  struct Property {
    std::string key;
    AllOf value;
    bool is_required = false;
  };

  struct AnyKeys {
    AllOf key;
    AllOf value;
    Count count;
  };

  std::vector<Property> properties = {};
  std::optional<AnyKeys> any_keys = {};
};

// Writes the rules for the values of one document. Its calls throw InputError.
class SchemaWriter {
 public:
  SchemaWriter(const Node& root, Rules& rules) : reader_(root, rules), rules_(&rules) {}

  SchemaReader& reader() { return reader_; }

  // The JSON that meets `all`.
  Symbol write(const AllOf& all);

  // The steps of write(), for a caller whose notation is only partly JSON. branches_of() splits at
  // the next anyOf or oneOf. The others are for schemas that have no such split left.
  std::optional<std::vector<AllOf>> branches_of(const AllOf& all);
  std::optional<std::vector<const Node*>> constants_of(const AllOf& all);
  JsonTypes types_of(const AllOf& all);
  ObjectShape shape_of(const AllOf& all);
  Choices write_types(const AllOf& all, JsonTypes types);

  // `guard` is a further pattern. It is enforced even if the schema's own keywords are too complex.
  Symbol write_string(const AllOf& all, Quoting quoting, const std::string& guard = {});

 private:
  struct WrittenString {
    Symbol symbol = {};
    std::string why_no_patterns = {};
    std::string why_no_length = {};
  };

  struct StringKey {
    std::vector<std::string_view> patterns;
    Count length;
    Quoting quoting;
    std::string guard;

    auto operator<=>(const StringKey&) const = default;
  };

  Choices choices_of(const AllOf& all);
  std::vector<std::string> keys_of(const AllOf& all, const std::vector<std::string>& required);
  Symbol write_object(const AllOf& all);
  Symbol write_array(const AllOf& all);
  Symbol write_number(const AllOf& all, bool is_integer);
  WrittenString make_string(const StringKey& key);

  SchemaReader reader_;
  Rules* rules_;
  std::map<AllOf, Symbol> known_;
  std::map<StringKey, WrittenString> strings_;
  std::size_t depth_ = 0;
};

}  // namespace nextok::grammar
