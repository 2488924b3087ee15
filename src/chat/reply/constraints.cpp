#include "chat/reply/constraints.h"

#include <utility>

#include "chat/reply/format_constraint.h"
#include "chat/reply/schemas.h"
#include "grammar/matcher/constraint.h"

namespace nextok::chat {

ConstraintFactory::ConstraintFactory(Vocabulary vocabulary, RegionMarkers markers)
    : vocabulary_(std::move(vocabulary)), markers_(std::move(markers)) {}

ConstraintFactory::Maker ConstraintFactory::for_turn(const OrderedJson& request,
                                                     ReplyFormat& format,
                                                     Warnings& warnings) const {
  ReplyGrammar rules = compile_schemas({request, ""}, format, warnings);
  return make(format, std::move(rules));
}

ConstraintFactory::Maker ConstraintFactory::for_raw_prompt(const OrderedJson& request,
                                                           Warnings& warnings) const {
  ReplyFormat format = {.markers = markers_};
  return for_turn(request, format, warnings);
}

ConstraintFactory::Maker ConstraintFactory::for_grammar(const Grammar& given) const {
  return make({.markers = markers_}, {.compiled = compiled_of(given), .roots = {.answer = 0}});
}

// A reply has up to two constraints: one for its format, and one for the grammar inside that.
ConstraintFactory::Maker ConstraintFactory::make(const ReplyFormat& format,
                                                 ReplyGrammar rules) const {
  const bool has_format = format.call_format != nullptr ||
                          (format.reasoning_budget && !format.markers.reasoning_open.empty());
  if (!has_format && !rules.compiled) {
    return nullptr;
  }
  std::call_once(index_built_, [this] {
    index_ = std::make_shared<const TokenIndex>(
        std::make_shared<const grammar::TokenTrie>(vocabulary_), markers_);
  });
  return [has_format, rules = std::move(rules), index = index_,
          automaton = std::make_shared<const ReplyAutomaton>(format)] {
    std::vector<std::shared_ptr<Constraint>> constraints;
    if (has_format) {
      constraints.push_back(make_format_constraint(automaton, index));
    }
    if (rules.compiled) {
      constraints.push_back(grammar::make_constraint(rules.compiled, index->trie,
                                                     make_segmenter(automaton, rules.roots)));
    }
    return constraints;
  };
}

std::optional<std::string> json_field(const OrderedJson& request) {
  const std::optional<Field> field = answer_field({request, ""});
  return field && field->name() != "grammar" ? std::optional(field->name()) : std::nullopt;
}

}  // namespace nextok::chat
