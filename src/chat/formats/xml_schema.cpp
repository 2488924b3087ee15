#include "chat/formats/xml_schema.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "grammar/automata/regex.h"

namespace nextok::chat::xml {
namespace {

using grammar::Builder, grammar::ByteSet, grammar::JsonTypes, grammar::Node, grammar::NodeId,
    grammar::ObjectShape, grammar::Quoting, grammar::SetId, grammar::TextSet, grammar::ValueSet;
using grammar::kContainer, grammar::kNull, grammar::kNumber, grammar::kString;

// The grammar is given NUL for the last byte of </parameter> (see Segmenter::Transition).
constexpr std::string_view kUpToDelimiter = kParameterClose.substr(0, kParameterClose.size() - 1);

// A pattern for the strings that hold NUL, or that the parser would read as one of these types.
std::string pattern_read_as(JsonTypes types) {
  std::vector<std::string> texts = {R"([^]*\0[^]*)"};
  for (const Keyword& word : kKeywords) {
    if ((types & word.type) != 0) {
      texts.push_back(fmt::format("[{0}]*({1}|{2})[{0}]*", kSpaces, word.json, word.python));
    }
  }
  if ((types & kNumber) != 0) {
    texts.push_back(fmt::format(R"([{0}]*-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?[{0}]*)", kSpaces));
  }
  if ((types & kContainer) != 0) {
    texts.push_back(fmt::format(R"([{}]*[\[{{][^]*)", kSpaces));
  }
  return fmt::format("{}", fmt::join(texts, "|"));
}

class Writer {
 public:
  Writer(Builder& builder, Tool& tool) : builder_(&builder), tool_(&tool) {}

  NodeId write(SetId schema) {
    static const grammar::DfaPtr kKeys =
        grammar::dfa_of_regex(fmt::format(R"((?![^]*{}$)[^>\n\0]*)", kUpToDelimiter));
    const std::string end_of_value = fmt::format("\n{}{}", kUpToDelimiter, '\0');
    const grammar::Notation notation = {
        .name = "Qwen XML",
        .punctuation = {.empty = builder_->literal(std::string(kFunctionClose)),
                        .open = builder_->literal(std::string(kParameterOpen)),
                        .separator = builder_->literal(end_of_value + std::string(kParameterOpen)),
                        .close = builder_->literal(end_of_value + std::string(kFunctionClose)),
                        .colon = builder_->literal(">\n")},
        .quoting = Quoting::none,
        .keys = {kKeys},
        .after_key = ByteSet(">"),
        .value = [this](const std::string* key, SetId value) { return note_value(key, value); }};
    std::vector<NodeId> objects;
    for (const ObjectShape& shape : builder_->sets().values(schema).objects) {
      std::ranges::copy(builder_->objects(shape, notation), std::back_inserter(objects));
    }
    if (tool_->others != 0) {  // A key that one shape names may be among another's others.
      for (const auto& entry : std::exchange(tool_->parameters, {})) {
        tool_->others |= entry.second;
      }
    }
    for (const auto& [node, key, value] : values_) {
      builder_->define(node,
                       write_value(value, tool_->others != 0 || !key ? tool_->others
                                                                     : tool_->parameters.at(*key)));
    }
    return builder_->choice(std::move(objects));
  }

 private:
  struct Value {
    NodeId node;
    std::optional<std::string> key;
    ValueSet set;
  };

  // The parser sees only a key, and not which shape it belongs to, so it gets the types of all. A
  // value is written once those are known.
  NodeId note_value(const std::string* key, SetId id) {
    Value& value =
        values_.emplace_back(Value{builder_->choice({}), std::nullopt, builder_->wanted(id)});
    const JsonTypes types = value.set.types();
    if (key != nullptr) {
      value.key = *key;
      tool_->parameters[*key] |= types;
    } else {
      tool_->others |= types;
    }
    return value.node;
  }

  // `read_as` are the types that the parser allows under this name.
  std::vector<NodeId> write_value(ValueSet set, JsonTypes read_as) {
    // A string that is read as null does no harm where null is valid.
    const TextSet& fitting = strings_not_read_as(read_as & ~(set.types() & kNull) & ~kString);
    std::vector<NodeId> nodes = {
        builder_->words(spellings(std::exchange(set.constants, {}), fitting))};
    for (const TextSet& strings : std::exchange(set.strings, {})) {
      if (const std::optional<TextSet> left = builder_->sets().intersect(strings, fitting)) {
        nodes.push_back(builder_->text(*left, Quoting::none, {.follow = ByteSet("\n")}));
      }
    }
    nodes.push_back(builder_->json(set));
    return nodes;
  }

  std::vector<std::string> spellings(const std::vector<const Node*>& constants,
                                     const TextSet& fitting) {
    std::vector<std::string> texts;
    for (const Node* value : constants) {
      const std::string text = value->is_string() ? value->get<std::string>() : value->dump();
      if (value->is_string() &&
          (!fitting.contains(text) || text.find(kParameterClose) != std::string::npos)) {
        builder_->sets().document().mark_unreachable("the value " + json::excerpt(*value),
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
    return texts;
  }

  const TextSet& strings_not_read_as(JsonTypes types) {
    const auto [found, is_new] = fitting_.try_emplace(types);
    if (is_new) {
      found->second.dfa = grammar::difference(grammar::Dfa::any_text(),
                                              grammar::dfa_of_regex(pattern_read_as(types)),
                                              builder_->sets().budget());
    }
    return found->second;
  }

  Builder* builder_;
  Tool* tool_;
  std::vector<Value> values_;
  std::map<JsonTypes, TextSet> fitting_;
};

}  // namespace

NodeId write_arguments(Builder& builder, SetId schema, Tool& tool) {
  tool = {};
  return Writer(builder, tool).write(schema);
}

}  // namespace nextok::chat::xml
