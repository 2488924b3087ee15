#include "chat/arguments/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "chat/arguments/tagged.h"
#include "chat/formats/atoms.h"
#include "grammar/automata/regex.h"
#include "grammar/compiler.h"

namespace nextok::chat {
namespace {

using grammar::Builder, grammar::JsonTypes, grammar::Node, grammar::NodeId, grammar::SetId,
    grammar::TextSet, grammar::ValueSet;

constexpr std::string_view kFormatName = "the model's format for calls";

// A bare key ends at the first byte of what follows it.
TextSet bare_keys(const ArgumentFormat& format) {
  if (format.syntax == Syntax::python) {
    static const grammar::DfaPtr keys = grammar::dfa_of_regex(R"([^=) \0-\x1f][^=\0-\x1f]*)");
    return {keys};
  }
  std::string excluded;
  for (const std::string& closer : {format.string_key_close, format.key_close.front()}) {
    if (const auto first = static_cast<unsigned char>(closer[0]); first < 0x80) {
      excluded += fmt::format(R"(\x{:02x})", first);
    }
  }
  return {grammar::dfa_of_regex(fmt::format(R"([^{}\0-\x1f]*)", excluded))};
}

std::vector<NodeId> objects_of(Builder& builder, SetId schema, const grammar::Notation& notation) {
  std::vector<NodeId> objects;
  for (const grammar::ObjectShape& shape : builder.sets().values(schema).objects) {
    std::ranges::copy(builder.objects(shape, notation), std::back_inserter(objects));
  }
  return objects;
}

// For tagged arguments, whose strings have no quotes.
class TaggedWriter {
 public:
  TaggedWriter(Builder& builder, const ArgumentFormat& format)
      : builder_(&builder), format_(&format) {}

  NodeId write(SetId schema, Tool& tool) {
    const auto note = [this](const std::string* key, SetId id) { return note_value(key, id); };
    std::vector<NodeId> objects =
        objects_of(*builder_, schema, {kFormatName, bare_keys(*format_), note});
    JsonTypes others_read_as = others_;
    if (objects.size() > 1) {  // A key that one shape names may be among another's others.
      for (auto& entry : named_) {
        entry.second |= others_;
        others_read_as |= entry.second;
      }
    }
    for (auto& [node, key, set] : values_) {
      const JsonTypes read_as = key ? named_.at(*key) : others_read_as;
      builder_->define(node, {builder_->json(readable(std::move(set), read_as))});
    }
    tool.parameters = std::move(named_);
    tool.others = others_;
    return builder_->choice(std::move(objects));
  }

 private:
  struct Value {
    NodeId node;
    std::optional<std::string> key;
    ValueSet set;
  };

  // The reader sees only a key, and not which shape it belongs to, so it gets the types of all. A
  // value is written once those are known.
  NodeId note_value(const std::string* key, SetId id) {
    Value& value =
        values_.emplace_back(Value{builder_->choice({}), std::nullopt, builder_->wanted(id)});
    if (key != nullptr) {
      value.key = *key;
    }
    (key != nullptr ? named_[*key] : others_) |= value.set.types();
    return value.node;
  }

  // Leaves out the strings that would be read as one of the other types in `read_as`.
  ValueSet readable(ValueSet set, JsonTypes read_as) {
    if (format_->json_strings) {
      return set;
    }
    // A string that is read as null does no harm where null is valid.
    read_as &= ~(set.types() & grammar::kNull) & ~grammar::kString;
    const TextSet& fitting = strings_not_read_as(format_->string_key_close.empty() ? read_as : 0);
    std::erase_if(set.constants, [&](const Node* value) {
      const auto* text = value->get_ptr<const std::string*>();
      const bool is_misread =
          text != nullptr && (!fitting.contains(*text) ||
                              text->find(trimmed(format_->value_close)) != std::string::npos);
      if (is_misread) {
        builder_->sets().document().mark_unreachable(
            "the value " + json::excerpt(*value),
            fmt::format("{} would read it as another", kFormatName));
      }
      return is_misread;
    });
    for (const TextSet& strings : std::exchange(set.strings, {})) {
      if (const std::optional<TextSet> left = builder_->sets().intersect(strings, fitting)) {
        set.strings.push_back(*left);
      }
    }
    return set;
  }

  const TextSet& strings_not_read_as(JsonTypes types) {
    const auto [found, is_new] = fitting_.try_emplace(types);
    if (is_new && types != 0) {
      const std::string pattern = fmt::format("{}{}{}", scalar_pattern(types),
                                              (types & grammar::kArray) != 0 ? R"(|\[[^]*)" : "",
                                              (types & grammar::kObject) != 0 ? R"(|\{[^]*)" : "");
      found->second.dfa = grammar::difference(
          grammar::Dfa::any_text(), grammar::dfa_of_regex(pattern), builder_->sets().budget());
    }
    return found->second;
  }

  Builder* builder_;
  const ArgumentFormat* format_;
  std::vector<Value> values_;
  std::map<std::string, JsonTypes, std::less<>> named_;
  JsonTypes others_ = 0;
  std::map<JsonTypes, TextSet> fitting_;
};

}  // namespace

NodeId write_arguments(Builder& builder, SetId schema, const ArgumentFormat& format, Tool& tool) {
  if (format.syntax == Syntax::tagged) {
    return TaggedWriter(builder, format).write(schema, tool);
  }
  if (format.syntax == Syntax::python) {
    const auto value = [&](const std::string* /*key*/, SetId id) { return builder.json(id); };
    return builder.choice(objects_of(builder, schema, {kFormatName, bare_keys(format), value}));
  }
  return grammar::write_json_object(builder, schema);
}

}  // namespace nextok::chat
