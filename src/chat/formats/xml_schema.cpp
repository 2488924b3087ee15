#include "chat/formats/xml_schema.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "nextok/error.h"

namespace nextok::chat::xml {
namespace {

using grammar::AllOf, grammar::Choices, grammar::JsonTypes, grammar::Node, grammar::ObjectShape,
    grammar::Quoting, grammar::Rules, grammar::SchemaReader, grammar::SchemaRules,
    grammar::SchemaWriter, grammar::Symbol, grammar::type_of;
using grammar::kContainer, grammar::kNull, grammar::kNumber, grammar::kObject, grammar::kString;

// The rules are given NUL for the last byte of </parameter> (see Segmenter::Transition).
constexpr std::string_view kUpToDelimiter = kParameterClose.substr(0, kParameterClose.size() - 1);

// A pattern for the strings that the parser would not read as one of these types. It is empty if
// that is all strings.
std::string pattern_excluding(JsonTypes types) {
  std::vector<std::string> starts;
  for (const Keyword& word : kKeywords) {
    if ((types & word.type) != 0) {
      starts.push_back(fmt::format("[{0}]*({1}|{2})[{0}]*$", kSpaces, word.json, word.python));
    }
  }
  if ((types & kNumber) != 0) {
    starts.push_back(fmt::format(R"([{0}]*-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?[{0}]*$)", kSpaces));
  }
  if ((types & kContainer) != 0) {
    starts.push_back(fmt::format(R"([{}]*[\[{{])", kSpaces));
  }
  return starts.empty() ? "" : fmt::format("^(?!{})", fmt::join(starts, "|"));
}

// Whether the parser would read this string as one of these types.
bool is_read_as(std::string_view text, JsonTypes types) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  if (text.starts_with('[') || text.starts_with('{')) {
    return (types & kContainer) != 0;
  }
  const auto is_word = [&](const Keyword& word) {
    return (types & word.type) != 0 && (text == word.json || text == word.python);
  };
  return std::ranges::any_of(kKeywords, is_word) ||
         ((types & kNumber) != 0 && Node::parse(text, nullptr, false).is_number());
}

bool fits_in_a_value(std::string_view text) {
  return text.find('\0') == std::string_view::npos &&
         text.find(kParameterClose) == std::string_view::npos;
}

bool fits_in_a_tag(std::string_view key) {
  return key.find_first_of(std::string_view(">\n\0", 3)) == std::string_view::npos &&
         !key.ends_with(kUpToDelimiter);
}

class Writer {
 public:
  Writer(const Node& schema, Rules& rules, Tool& tool)
      : schema_(&schema), json_(schema, rules), rules_(&rules), tool_(&tool) {}

  SchemaRules write() {
    const std::vector<ObjectShape> shapes = read_shapes();
    find_types(shapes);
    const Symbol end = rules_->text(kFunctionClose);
    Choices choices;
    for (const ObjectShape& shape : shapes) {
      choices.push_back(
          {shape.any_keys ? write_any_keys(*shape.any_keys) : write_properties(shape), end});
    }
    const Symbol root = rules_->choice(std::move(choices));
    return {root, json_.reader().unenforced()};
  }

 private:
  // The alternatives of a schema, each with one branch chosen of every anyOf and oneOf.
  std::vector<AllOf> expand_branches(const AllOf& all) {
    std::vector<AllOf> branches;
    for (std::vector<AllOf> open = {all}; !open.empty();) {
      AllOf next = std::move(open.back());
      open.pop_back();
      rules_->spend(1 + next.schemas.size() + next.chosen.size());
      if (next.is_false) {
        continue;
      }
      if (const auto split = json_.branches_of(next)) {
        open.insert(open.end(), split->rbegin(), split->rend());
      } else {
        branches.push_back(std::move(next));
      }
    }
    return branches;
  }

  std::vector<ObjectShape> read_shapes() {
    SchemaReader& read = json_.reader();
    AllOf all;
    read.add(all, *schema_);
    std::vector<ObjectShape> shapes;
    for (const AllOf& branch : expand_branches(all)) {
      if ((read.types(branch) & kObject) != 0) {
        for (const std::string_view keyword : {"enum", "const"}) {
          read.mark_unenforced(branch, keyword, "Qwen XML has the arguments one by one");
        }
        shapes.push_back(json_.shape_of(branch));
      }
    }
    return shapes;
  }

  JsonTypes types_of(const AllOf& all) {
    JsonTypes types = 0;
    for (const AllOf& branch : expand_branches(all)) {
      const auto constants = json_.constants_of(branch);
      types |= constants ? 0 : json_.types_of(branch);
      for (std::size_t index = 0; constants && index < constants->size(); ++index) {
        types |= type_of(*(*constants)[index]);
      }
    }
    return types;
  }

  // The parser sees only a key, and not which shape it belongs to, so it gets the types of all.
  void find_types(const std::vector<ObjectShape>& shapes) {
    for (const ObjectShape& shape : shapes) {
      tool_->others |= shape.any_keys ? types_of(shape.any_keys->value) : 0;
      for (const ObjectShape::Property& property : shape.properties) {
        tool_->parameters[property.key] |= types_of(property.value);
      }
    }
    if (tool_->others != 0) {
      for (const auto& entry : std::exchange(tool_->parameters, {})) {
        tool_->others |= entry.second;
      }
    }
  }

  Symbol write_properties(const ObjectShape& shape) {
    Symbol rest = rules_->choice({{}});
    for (const auto& [key, value, is_required] : std::views::reverse(shape.properties)) {
      Choices choices;
      if (fits_in_a_tag(key)) {
        const JsonTypes types = tool_->others != 0 ? tool_->others : tool_->parameters.at(key);
        const Symbol name = rules_->text(key);
        choices.push_back({write_parameter(name, value, types), rest});
      } else if (is_required) {
        throw InputError(
            fmt::format("it requires the key {}, which Qwen XML cannot write", json::excerpt(key)));
      } else {
        leave_out_key(key);
      }
      if (!is_required) {
        choices.push_back({rest});
      }
      rest = rules_->choice(std::move(choices));
    }
    return rest;
  }

  Symbol write_any_keys(const ObjectShape::AnyKeys& any) {
    Choices names;
    for (const AllOf& branch : expand_branches(any.key)) {
      if (const auto constants = json_.constants_of(branch)) {
        names.push_back({write_listed_keys(*constants)});
      } else if ((json_.types_of(branch) & kString) != 0) {
        names.push_back({json_.write_string(branch, Quoting::none, "^[^>\n]*$")});
      }
    }
    const Symbol name = rules_->choice(std::move(names));
    return rules_->repeat(write_parameter(name, any.value, tool_->others), any.count);
  }

  Symbol write_listed_keys(const std::vector<const Node*>& constants) {
    std::vector<std::string> keys;
    for (const Node* constant : constants) {
      if (const auto& key = constant->get_ref<const std::string&>(); fits_in_a_tag(key)) {
        keys.push_back(key);
      } else {
        leave_out_key(key);
      }
    }
    return rules_->one_of(keys);
  }

  void leave_out_key(const std::string& key) {
    json_.reader().mark_unreachable("the key " + json::excerpt(key), "Qwen XML cannot write it");
  }

  // `read_as` are the types that the parser allows under this name.
  Symbol write_parameter(Symbol name, const AllOf& value, JsonTypes read_as) {
    // A string that is read as null does no harm where null is valid.
    const JsonTypes other_types = read_as & ~(types_of(value) & kNull);
    Choices values;
    for (const AllOf& branch : expand_branches(value)) {
      const auto constants = json_.constants_of(branch);
      values.push_back({constants ? write_constants(*constants, other_types)
                                  : write_branch(branch, other_types)});
    }
    return rules_->choice(
        {{rules_->text(kParameterOpen), name, rules_->text(">\n"),
          rules_->choice(std::move(values)), rules_->text(fmt::format("\n{}", kUpToDelimiter)),
          rules_->chars(U'\0')}});
  }

  Symbol write_branch(const AllOf& branch, JsonTypes other_types) {
    const JsonTypes types = json_.types_of(branch);
    Choices choices = json_.write_types(branch, types & ~kString);
    for (const Keyword& word : kKeywords) {
      if ((types & word.type) != 0) {
        choices.push_back({rules_->text(word.python)});
      }
    }
    if ((types & kString) != 0) {
      choices.push_back(
          {json_.write_string(branch, Quoting::none, pattern_excluding(other_types))});
    }
    return rules_->choice(std::move(choices));
  }

  Symbol write_constants(const std::vector<const Node*>& constants, JsonTypes other_types) {
    std::vector<std::string> texts;
    for (const Node* value : constants) {
      const std::string text = value->is_string() ? value->get<std::string>() : value->dump();
      if (!fits_in_a_value(text) || (value->is_string() && is_read_as(text, other_types))) {
        json_.reader().mark_unreachable("the value " + json::excerpt(*value),
                                        "Qwen XML would read it as another");
        continue;
      }
      texts.push_back(text);
      for (const Keyword& word : kKeywords) {
        if (!value->is_string() && text == word.json) {
          texts.emplace_back(word.python);
        }
      }
    }
    return rules_->one_of(texts);
  }

  const Node* schema_;
  SchemaWriter json_;
  Rules* rules_;
  Tool* tool_;
};

}  // namespace

grammar::SchemaRules write_rules(const json::OrderedJson& schema, grammar::Rules& rules,
                                 Tool& tool) {
  tool = {};
  return Writer(schema, rules, tool).write();
}

}  // namespace nextok::chat::xml
