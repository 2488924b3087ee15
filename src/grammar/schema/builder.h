#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "grammar/parser/program.h"
#include "grammar/schema/sets.h"

namespace nextok::grammar {

struct SchemaOptions {
  bool any_order = false;  // Of an object's keys.
  // Allows all that the schema does. Otherwise a reply keeps to the keys that it declares, the
  // types that its keywords apply to, and the usual forms of its formats.
  bool allows_all = false;
  // Markers that a reply cannot hold here. A constant or a key that has one escapes it.
  std::vector<std::string> reserved = {};
};

// What a notation that is translated to JSON can say of an object.
struct Notation {
  std::string_view name = "JSON";
  TextSet keys = {};  // Those that it can write.
  // Makes the node for the value of a named key, or of the others.
  std::function<NodeId(const std::string* key, SetId value)> value;
};

// Adds to a program the nodes for the values of one schema. Its calls throw InputError.
class Builder {
 public:
  Builder(const Node& schema, SchemaOptions options, Program& program, Budget& budget);

  Sets& sets() { return sets_; }

  // The values of a set that a reply may write.
  ValueSet wanted(SetId id);
  // The JSON for those, or for some values.
  NodeId json(SetId id, bool is_compared = false);
  NodeId json(const ValueSet& set) { return choice(alternatives(set, false)); }

  // For other notations.
  NodeId choice(std::vector<NodeId> nodes) { return program_->add(Choice{std::move(nodes)}); }
  // Fills in a choice that was added empty.
  void define(NodeId choice, std::vector<NodeId> nodes) {
    std::get<Choice>(program_->nodes[choice]).nodes = std::move(nodes);
  }
  std::vector<NodeId> objects(const ObjectShape& shape, const Notation& notation);

  // Builds what is pending, and prunes it. False if the root has no text.
  bool finish(NodeId root);

 private:
  // A format keeps to its usual forms.
  NodeId text(const TextSet& set, Quoting quoting, Text traits);
  NodeId words(std::vector<std::string> texts);
  std::vector<NodeId> alternatives(const ValueSet& set, bool is_compared);
  template <class Shape, class Build>
  void add_union(const std::vector<Shape>& shapes, bool is_compared, std::vector<NodeId>& nodes,
                 const Build& build);
  [[nodiscard]] std::string spelling(const Node& value) const;
  std::shared_ptr<const TextLexer> lexer(const TextSet& set, Quoting quoting);
  std::vector<NodeId> numbers(const TextSet& set, bool is_compared);

  // build_arrays.cpp and build_objects.cpp.
  NodeId array(ArrayShape shape, bool is_compared);
  void add_positions(const ArrayShape& shape, bool is_compared, Array& array);
  void add_counting_positions(const ArrayShape& shape, bool is_compared, Array& array);
  void check_supplies();
  void add_objects(ObjectShape shape, std::vector<ObjectShape::Keys> witnesses,
                   const Notation& notation, std::vector<NodeId>& nodes);
  NodeId object(const ObjectShape& shape, const std::vector<ObjectShape::Keys>& witnesses,
                const Notation& notation);
  void add_named(const ObjectShape& shape, const Notation& notation, Object& object);
  bool add_set(const ObjectShape& shape, const ObjectShape::Keys& set, bool is_required,
               const Notation& notation, Object& object);

  Sets sets_;
  SchemaOptions options_;
  Program* program_;
  Budget* budget_;
  NodeId first_;
  Punctuation brackets_;
  Punctuation braces_;
  std::map<std::pair<SetId, bool>, NodeId> known_;
  std::deque<std::pair<SetId, bool>> pending_;
  std::map<std::tuple<DfaPtr, Count, DfaPtr, Quoting>, std::shared_ptr<const TextLexer>> lexers_;
  std::map<std::pair<DfaPtr, bool>, std::vector<NodeId>> numbers_;
  std::vector<std::pair<NodeId, const Node*>> unique_arrays_;
  bool has_witnesses_ = false;  // Not every way to choose those is tried.
};

}  // namespace nextok::grammar
