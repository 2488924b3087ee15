#include "chat/reply/constraints.h"

#include <algorithm>
#include <utility>

#include "chat/reply/answer.h"
#include "chat/reply/schemas.h"
#include "decode/vocabulary/vocabulary_tables.h"

namespace nextok::chat {
namespace {

// The same tokens, with marked text.
Vocabulary marked_vocabulary(const Vocabulary& vocabulary) {
  std::vector<TokenInfo> tokens;
  tokens.reserve(vocabulary.size());
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    std::string& bytes =
        tokens.emplace_back(TokenInfo{std::string(vocabulary.bytes(token)), vocabulary.kind(token)})
            .bytes;
    std::ranges::transform(bytes, bytes.begin(), decoding::ordinary);
    bytes.insert(0, vocabulary.is_marker(token) ? 1 : 0, decoding::kMark);
  }
  return Vocabulary(tokens);
}

}  // namespace

ConstraintFactory::ConstraintFactory(Vocabulary vocabulary, const ReplyFormat& format,
                                     TokenIndex::Encoder encoder)
    : vocabulary_(std::move(vocabulary)),
      format_(std::make_shared<const MarkedFormat>(
          format, decoding::VocabularyTables::of(vocabulary_).marker_texts)),
      encoder_(std::move(encoder)),
      schemas_(std::make_shared<SchemaCache>()) {}

ConstraintFactory::Turn ConstraintFactory::for_turn(const OrderedJson& request, ReplyPolicy policy,
                                                    Warnings& warnings) const {
  const auto compiled = schemas_->compile({request, ""}, *format_, policy);
  policy.tools = compiled->tools;
  warnings.insert(warnings.end(), compiled->warnings.begin(), compiled->warnings.end());
  return make(std::move(policy), compiled->program, compiled->roots);
}

ConstraintFactory::Maker ConstraintFactory::for_raw_prompt(const OrderedJson& request,
                                                           Warnings& warnings) const {
  const auto compiled = schemas_->compile({request, ""}, *format_, {});
  warnings.insert(warnings.end(), compiled->warnings.begin(), compiled->warnings.end());
  IgnoredFields ignored;
  const Field named = Field(request, "").member("response_format").member("json_schema");
  if (compiled->roots.answer && named.member("description").given()) {
    ignored.add(named.member("description"), "nothing is added to a raw prompt");
  }
  warnings.insert(warnings.end(), ignored.warnings().begin(), ignored.warnings().end());
  ReplyRoots roots = compiled->roots;
  roots.may_reason = false;
  return make({}, compiled->program, std::move(roots)).constraints;
}

ConstraintFactory::Maker ConstraintFactory::for_grammar(const Grammar& given) const {
  return make({}, program_of(given), {.answer = 0}).constraints;
}

ConstraintFactory::Turn ConstraintFactory::make(ReplyPolicy policy,
                                                std::shared_ptr<const grammar::Program> program,
                                                ReplyRoots roots) const {
  policy.constrains_answer = roots.answer.has_value();
  const bool has_markers = !format_->reasoning_close.empty() || !format_->tokens.empty() ||
                           !policy.tools.empty() || format_->has_markup;
  const bool has_budget = policy.reasoning_budget && !format_->reasoning_close.empty();
  const bool is_free = !roots.answer && policy.tools.empty() && !has_budget;
  const auto automaton = std::make_shared<const ReplyAutomaton>(format_, std::move(policy));
  if (is_free) {
    return {nullptr, automaton};
  }
  std::call_once(index_built_,
                 [this] { index_.emplace(marked_vocabulary(vocabulary_), encoder_); });
  const auto make_constraints = [has_markers, program = std::move(program),
                                 roots = std::move(roots), index = index_.value(), automaton] {
    return std::vector<std::shared_ptr<Constraint>>{std::make_shared<Matcher>(
        program, index, has_markers ? make_segmenter(automaton, roots) : nullptr)};
  };
  return {make_constraints, automaton};
}

std::optional<std::string> json_field(const OrderedJson& request) {
  IgnoredFields ignored;
  const std::optional<Answer> answer = read_answer({request, ""}, ignored);
  return answer && answer->kind == Answer::Kind::schema ? std::optional(answer->field)
                                                        : std::nullopt;
}

}  // namespace nextok::chat
