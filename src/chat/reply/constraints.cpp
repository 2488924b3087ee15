#include "chat/reply/constraints.h"

#include <utility>

#include "chat/reply/answer.h"
#include "chat/reply/format_constraint.h"
#include "chat/reply/schemas.h"

namespace nextok::chat {

ConstraintFactory::ConstraintFactory(Vocabulary vocabulary, RegionMarkers markers,
                                     TokenIndex::Encoder encoder)
    : vocabulary_(std::move(vocabulary)),
      markers_(std::move(markers)),
      encoder_(std::move(encoder)),
      schemas_(std::make_shared<SchemaCache>()) {}

ConstraintFactory::Maker ConstraintFactory::for_turn(const OrderedJson& request,
                                                     ReplyFormat& format,
                                                     Warnings& warnings) const {
  const auto compiled = schemas_->compile({request, ""}, format);
  format.tools = compiled->tools;
  warnings.insert(warnings.end(), compiled->warnings.begin(), compiled->warnings.end());
  return make(format, compiled->program, compiled->roots);
}

ConstraintFactory::Maker ConstraintFactory::for_raw_prompt(const OrderedJson& request,
                                                           Warnings& warnings) const {
  const ReplyFormat format = {.markers = markers_};
  const auto compiled = schemas_->compile({request, ""}, format);
  warnings.insert(warnings.end(), compiled->warnings.begin(), compiled->warnings.end());
  IgnoredFields ignored;
  const Field named = Field(request, "").member("response_format").member("json_schema");
  if (compiled->program && named.member("description").given()) {
    ignored.add(named.member("description"), "nothing is added to a raw prompt");
  }
  warnings.insert(warnings.end(), ignored.warnings().begin(), ignored.warnings().end());
  ReplyRoots roots = compiled->roots;
  roots.may_reason = false;
  return make(format, compiled->program, std::move(roots));
}

ConstraintFactory::Maker ConstraintFactory::for_grammar(const Grammar& given) const {
  return make({.markers = markers_}, program_of(given), {.answer = 0});
}

// A reply has up to two constraints: one for its format, and one for the grammar inside that.
ConstraintFactory::Maker ConstraintFactory::make(const ReplyFormat& format,
                                                 std::shared_ptr<const grammar::Program> program,
                                                 ReplyRoots roots) const {
  const bool may_reason = !format.markers.reasoning_open.empty();
  const bool has_format = format.call_format != nullptr || (format.reasoning_budget && may_reason);
  if (!has_format && !program) {
    return nullptr;
  }
  std::call_once(index_built_, [this] {
    index_ = std::make_shared<const MarkerIndex>(TokenIndex(vocabulary_, encoder_), markers_);
  });
  return [has_format, has_segments = has_format || may_reason, program = std::move(program),
          roots = std::move(roots), index = index_,
          automaton = std::make_shared<const ReplyAutomaton>(format)] {
    std::vector<std::shared_ptr<Constraint>> constraints;
    if (has_format) {
      constraints.push_back(make_format_constraint(automaton, index));
    }
    if (program) {
      constraints.push_back(std::make_shared<Matcher>(
          program, index->tokens, has_segments ? make_segmenter(automaton, roots) : nullptr));
    }
    return constraints;
  };
}

std::optional<std::string> json_field(const OrderedJson& request) {
  IgnoredFields ignored;
  const std::optional<Answer> answer = read_answer({request, ""}, ignored);
  return answer && answer->kind == Answer::Kind::schema ? std::optional(answer->field)
                                                        : std::nullopt;
}

}  // namespace nextok::chat
