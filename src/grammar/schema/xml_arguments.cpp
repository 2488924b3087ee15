#include "grammar/schema/xml_arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "grammar/schema/schema_writer.h"
#include "nextok/error.h"

namespace nextok::grammar {
namespace xml_arguments {
namespace {

constexpr std::string_view kOpener = "\n<parameter=";
constexpr std::string_view kCloser = "</parameter";  // And then >.
constexpr std::string_view kSpaces = " \t\r\n";
constexpr unsigned kContainer = kArray | kObject;

// Templates print these as JSON or as Python does, and models follow them.
struct Word {
  std::string_view json;
  std::string_view python;
  unsigned kind;
};

constexpr auto kWords = std::to_array<Word>(
    {{"true", "True", kBoolean}, {"false", "False", kBoolean}, {"null", "None", kNull}});

// A pattern for the strings that are not taken for a value of these kinds, or an empty one.
std::string unlike(unsigned kinds) {
  std::vector<std::string> starts;
  for (const Word& word : kWords) {
    if ((kinds & word.kind) != 0) {
      starts.push_back(fmt::format("[{0}]*({1}|{2})[{0}]*$", kSpaces, word.json, word.python));
    }
  }
  if ((kinds & kNumber) != 0) {
    starts.push_back(fmt::format(R"([{0}]*-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?[{0}]*$)", kSpaces));
  }
  if ((kinds & kContainer) != 0) {
    starts.push_back(fmt::format(R"([{}]*[\[{{])", kSpaces));
  }
  return starts.empty() ? "" : fmt::format("^(?!{})", fmt::join(starts, "|"));
}

// The same test, for one string.
bool is_taken_for(std::string_view text, unsigned kinds) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  if (text.starts_with('[') || text.starts_with('{')) {
    return (kinds & kContainer) != 0;
  }
  const auto is_word = [&](const Word& word) {
    return (kinds & word.kind) != 0 && (text == word.json || text == word.python);
  };
  return std::ranges::any_of(kWords, is_word) ||
         ((kinds & kNumber) != 0 && Node::parse(text, nullptr, false).is_number());
}

bool fits_in_a_value(std::string_view text) {
  return text.find('\0') == std::string_view::npos &&
         text.find(fmt::format("{}>", kCloser)) == std::string_view::npos;
}

bool fits_in_a_tag(std::string_view key) {
  return key.find_first_of(std::string_view(">\n\0", 3)) == std::string_view::npos &&
         !key.ends_with(kCloser);
}

class Writer {
 public:
  Writer(const Node& schema, Rules& rules, ArgumentKinds& kinds)
      : schema_(&schema), json_(schema, rules), rules_(&rules), kinds_(&kinds) {}

  WrittenSchema write() {
    const std::vector<ObjectShape> shapes = read_shapes();
    find_kinds(shapes);
    const Symbol end = rules_->text("\n</function>\n");
    Choices choices;
    for (const ObjectShape& shape : shapes) {
      choices.push_back(
          {shape.any_keys ? write_any_keys(*shape.any_keys) : write_properties(shape), end});
    }
    const Symbol root = rules_->choice(std::move(choices));
    return {root, json_.reader().unenforced()};
  }

 private:
  // The ways to meet a schema, each with one branch of every anyOf and oneOf.
  std::vector<AllOf> ways_of(const AllOf& all) {
    std::vector<AllOf> ways;
    for (std::vector<AllOf> open = {all}; !open.empty();) {
      AllOf next = std::move(open.back());
      open.pop_back();
      rules_->spend(1 + next.schemas.size() + next.chosen.size());
      if (next.is_false) {
        continue;
      }
      if (const auto branches = json_.branches_of(next)) {
        open.insert(open.end(), branches->rbegin(), branches->rend());
      } else {
        ways.push_back(std::move(next));
      }
    }
    return ways;
  }

  std::vector<ObjectShape> read_shapes() {
    SchemaReader& read = json_.reader();
    AllOf all;
    read.add(all, *schema_);
    std::vector<ObjectShape> shapes;
    for (const AllOf& way : ways_of(all)) {
      if ((read.kinds(way) & kObject) != 0) {
        for (const std::string_view keyword : {"enum", "const"}) {
          read.set_aside(way, keyword, "Qwen XML has the arguments one by one");
        }
        shapes.push_back(json_.shape_of(way));
      }
    }
    return shapes;
  }

  unsigned kinds_of(const AllOf& all) {
    unsigned kinds = 0;
    for (const AllOf& way : ways_of(all)) {
      const auto constants = json_.constants_of(way);
      kinds |= constants ? 0 : json_.kinds_of(way);
      for (std::size_t index = 0; constants && index < constants->size(); ++index) {
        kinds |= kind_of(*(*constants)[index]);
      }
    }
    return kinds;
  }

  // A reader sees only the key, and not which of the shapes it is a part of.
  void find_kinds(const std::vector<ObjectShape>& shapes) {
    for (const ObjectShape& shape : shapes) {
      kinds_->others |= shape.any_keys ? kinds_of(shape.any_keys->value) : 0;
      for (const ObjectShape::Property& property : shape.properties) {
        kinds_->by_key[property.key] |= kinds_of(property.value);
      }
    }
    if (kinds_->others != 0) {
      for (const auto& entry : std::exchange(kinds_->by_key, {})) {
        kinds_->others |= entry.second;
      }
    }
  }

  Symbol write_properties(const ObjectShape& shape) {
    Symbol rest = rules_->choice({{}});
    for (const auto& [key, value, is_required] : std::views::reverse(shape.properties)) {
      Choices choices;
      if (fits_in_a_tag(key)) {
        const unsigned kinds = kinds_->others != 0 ? kinds_->others : kinds_->by_key.at(key);
        const Symbol name = rules_->text(key);
        choices.push_back({write_parameter(name, value, kinds), rest});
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
    for (const AllOf& way : ways_of(any.key)) {
      if (const auto constants = json_.constants_of(way)) {
        names.push_back({write_listed_keys(*constants)});
      } else if ((json_.kinds_of(way) & kString) != 0) {
        names.push_back({json_.write_string(way, Quoting::bare, "^[^>\n]*$")});
      }
    }
    const Symbol name = rules_->choice(std::move(names));
    return rules_->repeat(write_parameter(name, any.value, kinds_->others), any.count);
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
    json_.reader().leave_out("the key " + json::excerpt(key), "Qwen XML cannot write it");
  }

  // `read_as` are the kinds that the reader allows under this name.
  Symbol write_parameter(Symbol name, const AllOf& value, unsigned read_as) {
    // A string that is taken for null does no harm where null is valid.
    const unsigned rivals = read_as & ~(kinds_of(value) & kNull);
    Choices values;
    for (const AllOf& way : ways_of(value)) {
      const auto constants = json_.constants_of(way);
      values.push_back({constants ? write_constants(*constants, rivals) : write_way(way, rivals)});
    }
    return rules_->choice(
        {{rules_->text(kOpener), name, rules_->text(">\n"), rules_->choice(std::move(values)),
          rules_->text(fmt::format("\n{}", kCloser)), rules_->chars(U'\0')}});
  }

  Symbol write_way(const AllOf& way, unsigned rivals) {
    const unsigned kinds = json_.kinds_of(way);
    Choices choices = json_.write_kinds(way, kinds & ~kString);
    for (const Word& word : kWords) {
      if ((kinds & word.kind) != 0) {
        choices.push_back({rules_->text(word.python)});
      }
    }
    if ((kinds & kString) != 0) {
      choices.push_back({json_.write_string(way, Quoting::bare, unlike(rivals))});
    }
    return rules_->choice(std::move(choices));
  }

  Symbol write_constants(const std::vector<const Node*>& constants, unsigned rivals) {
    std::vector<std::string> texts;
    for (const Node* value : constants) {
      const std::string text = value->is_string() ? value->get<std::string>() : value->dump();
      if (!fits_in_a_value(text) || (value->is_string() && is_taken_for(text, rivals))) {
        json_.reader().leave_out("the value " + json::excerpt(*value),
                                 "Qwen XML would read it as another");
        continue;
      }
      texts.push_back(text);
      for (const Word& word : kWords) {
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
  ArgumentKinds* kinds_;
};

}  // namespace
}  // namespace xml_arguments

WrittenSchema write_xml_arguments(const json::OrderedJson& schema, Rules& rules,
                                  ArgumentKinds& kinds) {
  return xml_arguments::Writer(schema, rules, kinds).write();
}

}  // namespace nextok::grammar
