#include "grammar/schema/reader.h"

#include <algorithm>
#include <utility>

#include "grammar/automata/numbers.h"
#include "grammar/schema/formats.h"
#include "grammar/schema/keywords.h"

namespace nextok::grammar {
namespace {

class SchemaReader {
 public:
  SchemaReader(const Node& schema, Sets& sets)
      : sets_(&sets), document_(&sets.document()), keywords_(schema, sets.document()) {
    sets.budget().spend(8 + schema.size());
  }

  ValueSet read() {
    keywords_.check(0);
    read_type();
    keywords_.check(set_.types());
    read_numbers();
    read_strings();
    read_arrays();
    read_objects();
    read_constants();
    read_references();
    read_unions();
    read_conditions();
    read_dependencies();
    read_unevaluated();
    if (is_nullable() && find("type") == nullptr && find("enum") == nullptr &&
        find("const") == nullptr) {
      set_ = sets_->unite({std::move(set_), only(kNull)});
    }
    return std::move(set_);
  }

 private:
  static ValueSet only(JsonTypes types) {
    ValueSet set = ValueSet::of_types(types);
    set.mean(types);
    return set;
  }

  [[nodiscard]] const Node* find(std::string_view keyword) const { return keywords_.find(keyword); }

  // Applies a keyword if the schema has it. If that is too complex, the set stays as it was.
  template <class Apply>
  void with(std::string_view keyword, const Apply& apply) {
    if (const Node* value = find(keyword)) {
      try {
        apply(*value);
      } catch (const Unenforceable& error) {
        document_->mark_unenforced(*value, error.what());
      }
    }
  }

  const ValueSet& values(const Node& schema) { return sets_->values(sets_->schema(schema)); }
  SetId schema_under(std::string_view keyword) {
    return find(keyword) == nullptr ? kAnything : sets_->schema(*find(keyword));
  }
  void narrow(const ValueSet& other) { set_ = sets_->intersect(set_, other); }

  template <class Shape>
  void narrow(std::vector<Shape>& shapes, const Shape& other) {
    std::optional<Shape> shape = shapes.empty() ? std::nullopt : sets_->intersect(shapes[0], other);
    shapes.clear();
    if (shape) {
      shapes.push_back(std::move(*shape));
    }
  }

  [[nodiscard]] bool is_nullable() const {
    return find("nullable") != nullptr && *find("nullable") == true;
  }

  void read_type() {
    const Node* type = find("type");
    if (type == nullptr) {
      set_ = ValueSet::of_types(kAnyType);
      if (keywords_.implied_types() != 0) {
        set_.mean(keywords_.implied_types());
      }
      return;
    }
    JsonTypes types = is_nullable() ? kNull : 0;
    for (const Node& name : *type) {  // A lone string iterates as itself.
      const JsonTypes named =
          name.is_string() ? types_named(name.get_ref<const std::string&>()) : 0;
      if (named == 0) {
        document_->refuse(name, "the name of a JSON type");
      }
      types |= named;
    }
    set_ = only(types);
  }

  void read_numbers() {
    if (set_.numbers.empty()) {
      return;
    }
    Budget& budget = sets_->budget();
    const auto read_bound = [&](std::string_view keyword, std::string_view exclusive, bool is_min) {
      const auto keep = [&](const Node& bound, bool may_equal) {
        narrow(set_.numbers,
               {numbers_compared({!is_min, may_equal, is_min}, decimal_of(bound), budget)});
      };
      // In draft 4, the exclusive keyword is a boolean beside the other.
      with(keyword, [&](const Node& bound) {
        keep(bound, find(exclusive) == nullptr || *find(exclusive) != true);
      });
      with(exclusive, [&](const Node& bound) {
        if (bound.is_number()) {
          keep(bound, false);
        }
      });
    };
    read_bound("minimum", "exclusiveMinimum", true);
    read_bound("maximum", "exclusiveMaximum", false);
    with("multipleOf", [&](const Node& step) {
      if (step <= 0) {
        document_->refuse(step, "more than 0");
      }
      narrow(set_.numbers, {step == 1 ? any_integer() : multiples_of(decimal_of(step), budget)});
    });
  }

  void read_strings() {
    if (set_.strings.empty()) {
      return;
    }
    narrow(set_.strings, {.length = keywords_.count("minLength", "maxLength")});
    with("format", [&](const Node& name) {
      const Format format = format_named(name.get_ref<const std::string&>());
      narrow(set_.strings, format.strings);
      set_.narrowed = format.is_exact ? set_.narrowed : &name;
    });
    with("pattern", [&](const Node& text) {
      narrow(set_.strings, {sets_->pattern(text.get_ref<const std::string&>())});
    });
  }

  void read_arrays() {
    if (set_.arrays.empty() || (keywords_.implied_types() & kArray) == 0) {
      return;
    }
    // Before draft 2020-12, a tuple is a list under `items`.
    const bool is_old = find("items") != nullptr && find("items")->is_array();
    const std::string_view others = is_old ? "additionalItems" : "items";
    ArrayShape shape = {.others = schema_under(others),
                        .count = keywords_.count("minItems", "maxItems")};
    with(is_old ? "items" : "prefixItems", [&](const Node& tuple) {
      for (const Node& item : tuple) {
        shape.tuple.push_back(sets_->schema(item));
      }
    });
    shape.evaluated = find(others) != nullptr ? SIZE_MAX : shape.tuple.size();
    with("uniqueItems",
         [&](const Node& is_on) { shape.unique = is_on == true ? &is_on : nullptr; });
    with("contains", [&](const Node& wanted) {
      Count matches = keywords_.count("minContains", "maxContains");
      matches.min = find("minContains") == nullptr ? 1 : matches.min;
      shape.contains.push_back({0, sets_->schema(wanted), matches, &wanted});
      shape.matched.push_back(shape.contains.back().value);
    });
    narrow(set_.arrays, shape);
  }

  void read_objects() {
    if (set_.objects.empty() || (keywords_.implied_types() & kObject) == 0) {
      return;
    }
    ObjectShape& shape = set_.objects[0];
    shape.count = keywords_.count("minProperties", "maxProperties");
    with("properties", [&](const Node& properties) {
      for (auto each = properties.begin(); each != properties.end(); ++each) {
        shape.properties.push_back({each.key(), sets_->schema(*each), false, true});
      }
    });
    with("patternProperties",
         [&](const Node& patterns) { shape = with_patterns(shape, patterns); });
    for (ObjectShape::Keys& each : shape.others) {
      if (!each.is_declared && find("additionalProperties") != nullptr) {
        each = {each.keys, schema_under("additionalProperties"), true};
      }
    }
    with("required", [&](const Node& keys) { require(shape, keys); });
    with("propertyNames", [&](const Node& names) {
      const std::vector<TextSet> allowed = sets_->disjoint_strings(values(names));
      narrow(set_.objects, split_keys(allowed, {}, {.value = kNothing}));
    });
  }

  // A shape that gives `inside` to some keys, and `outside` to the others.
  ObjectShape split_keys(const std::vector<TextSet>& keys, ObjectShape::Keys inside,
                         ObjectShape::Keys outside) {
    ObjectShape shape = {.others = {}};
    for (const TextSet& each : keys) {
      inside.keys = each;
      shape.others.push_back(inside);
    }
    for (const TextSet& each : sets_->subtract(std::vector{TextSet()}, keys)) {
      outside.keys = each;
      shape.others.push_back(outside);
    }
    return shape;
  }

  ObjectShape with_patterns(ObjectShape shape, const Node& patterns) {
    for (auto each = patterns.begin(); each != patterns.end(); ++each) {
      const ObjectShape::Keys inside = {
          .value = sets_->schema(*each), .is_evaluated = true, .is_declared = true};
      shape = sets_->intersect(shape, split_keys({{sets_->pattern(each.key())}}, inside, {}))
                  .value_or(shape);
    }
    return shape;
  }

  void require(ObjectShape& shape, const Node& keys) {
    for (const Node& key : keys) {
      if (!key.is_string()) {
        document_->refuse(key, "a string");
      }
      sets_->budget().spend(1 + shape.properties.size() / 16);
      const auto& name = key.get_ref<const std::string&>();
      auto found = std::ranges::find(shape.properties, name, &ObjectShape::Property::key);
      if (found == shape.properties.end()) {
        found = shape.properties.insert(found, shape.property(name));
      }
      found->is_required = true;
      found->is_implied = false;
    }
  }

  void read_constants() {
    with("const", [&](const Node& value) { narrow(sets_->values_of_constant(value)); });
    with("enum", [&](const Node& list) {
      std::vector<ValueSet> constants;
      for (const Node& value : list) {
        constants.push_back(sets_->values_of_constant(value));
      }
      narrow(sets_->unite(std::move(constants)));
    });
  }

  void read_references() {
    with("$ref", [&](const Node& link) { narrow(values(document_->resolve(link))); });
    for (const std::string_view keyword : {"$dynamicRef", "$recursiveRef"}) {
      with(keyword, [&](const Node& link) {
        if (document_->has_dynamic_scopes()) {
          throw Unenforceable("more than one schema has its anchor");
        }
        narrow(values(document_->resolve(link)));
      });
    }
    with("allOf", [&](const Node& list) {
      for (const Node& each : list) {
        narrow(values(each));
      }
    });
  }

  std::vector<ValueSet> branches(const Node& list) {
    std::vector<ValueSet> all;
    for (const Node& each : list) {
      all.push_back(sets_->intersect(set_, values(each)));
      all.back().narrowed = values(each).narrowed;  // What all branches share is never negated.
    }
    return all;
  }

  void read_unions() {
    const auto become = [&](ValueSet united) {
      united.note_narrowed(set_.narrowed);
      set_ = std::move(united);
    };
    with("anyOf", [&](const Node& list) { become(sets_->unite(branches(list))); });
    with("oneOf", [&](const Node& list) {
      const std::vector<ValueSet> all = branches(list);
      become(sets_->unite(all));  // It stays so if the rest is too complex.
      become(sets_->exactly_one(all, list));
    });
  }

  void read_conditions() {
    with("not", [&](const Node& other) { set_ = sets_->subtract(set_, values(other)); });
    with("if", [&](const Node& condition) {
      const ValueSet& met = values(condition);
      const ValueSet& then = sets_->values(schema_under("then"));
      const ValueSet& otherwise = sets_->values(schema_under("else"));
      set_ = sets_->unite({sets_->intersect(sets_->intersect(set_, met), then),
                           sets_->intersect(sets_->subtract(set_, met), otherwise)});
    });
  }

  // An object lacks the key, or has it and what depends on it.
  void read_dependency(const std::string& key, const Node& needs) {
    ValueSet present = {.objects = {{.properties = {{key, kAnything, true}}}}};
    ValueSet absent = sets_->subtract(set_, present);
    if (needs.is_array()) {
      require(present.objects[0], needs);
    } else {
      present = sets_->intersect(present, values(needs));
    }
    set_.objects = sets_->unite({std::move(absent), sets_->intersect(set_, present)}).objects;
    set_.note_narrowed(present.narrowed);
  }

  void read_dependencies() {
    for (const std::string_view keyword :
         {"dependencies", "dependentRequired", "dependentSchemas"}) {
      with(keyword, [&](const Node& by_key) {
        for (auto each = by_key.begin(); each != by_key.end(); ++each) {
          read_dependency(each.key(), *each);
        }
      });
    }
  }

  // A value that meets two branches of anyOf is evaluated by both. Each shape knows only its own
  // branch, so it may forbid more than the schema does.
  void read_unevaluated() {
    with("unevaluatedProperties", [&](const Node& schema) {
      const auto apply = [this, id = sets_->schema(schema)](auto& each) {
        each.value =
            std::exchange(each.is_evaluated, true) ? each.value : sets_->both(each.value, id);
      };
      for (ObjectShape& shape : set_.objects) {
        std::ranges::for_each(shape.properties, apply);
        std::ranges::for_each(shape.others, apply);
      }
      set_.narrowed = set_.objects.size() > 1 ? &schema : set_.narrowed;
    });
    with("unevaluatedItems", [&](const Node& schema) {
      for (ArrayShape& shape : set_.arrays) {
        SetId forbidden = sets_->negation(sets_->schema(schema));
        for (const SetId matched : shape.matched) {
          forbidden = sets_->both(forbidden, sets_->negation(matched));
        }
        const SetId id = sets_->negation(forbidden);
        for (std::size_t index = shape.evaluated; index < shape.tuple.size(); ++index) {
          shape.tuple[index] = sets_->both(shape.tuple[index], id);
        }
        if (std::exchange(shape.evaluated, SIZE_MAX) != SIZE_MAX) {
          shape.others = sets_->both(shape.others, id);
        }
      }
      set_.narrowed = set_.arrays.size() > 1 ? &schema : set_.narrowed;
    });
  }

  Sets* sets_;
  Document* document_;
  Keywords keywords_;
  ValueSet set_;
};

}  // namespace

ValueSet read_schema(const Node& schema, Sets& sets) {
  ValueSet set = SchemaReader(schema, sets).read();
  if (set.is_empty()) {
    sets.document().mark_empty(schema);
  }
  return set;
}

}  // namespace nextok::grammar
