#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/schema/json_text.h"
#include "grammar/schema/schema_reader.h"

namespace nextok::grammar {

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
  SchemaWriter(const Node& root, Rules& rules) : read_(root, rules), rules_(&rules) {}

  SchemaReader& reader() { return read_; }

  // The JSON that meets `all`.
  Symbol write(const AllOf& all);

  // The steps of that, for a notation that has JSON only inside. Those after the first are for
  // schemas that have no branches left.
  std::optional<std::vector<AllOf>> branches_of(const AllOf& all);
  std::optional<std::vector<const Node*>> constants_of(const AllOf& all);
  unsigned kinds_of(const AllOf& all);
  ObjectShape shape_of(const AllOf& all);
  Choices write_kinds(const AllOf& all, unsigned kinds);

  // `guard` is a pattern that holds even where the schema's own keywords cannot.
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

  SchemaReader read_;
  Rules* rules_;
  std::map<AllOf, Symbol> known_;
  std::map<StringKey, WrittenString> strings_;
  std::size_t depth_ = 0;
};

}  // namespace nextok::grammar
