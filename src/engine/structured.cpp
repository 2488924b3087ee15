#include "engine/structured.h"

#include <fmt/ranges.h>

#include <iterator>
#include <utility>

#include "chat/fields.h"
#include "engine/answer_frame.h"
#include "engine/open.h"
#include "grammar/builder.h"
#include "grammar/constraint.h"
#include "grammar/schema_reader.h"
#include "nextok/engine/constrain.h"

namespace nextok {
namespace engine {
namespace structured {
namespace {

using chat::Field;

ConstraintMaker maker_of(const Model& model, std::shared_ptr<const grammar::Program> program,
                         const chat::ReplyFormat& format, ReplyParts parts) {
  return [program = std::move(program), lexicon = model.lexicon(), parts = std::move(parts),
          outline = std::make_shared<const chat::ReplyGrammar>(
              std::make_shared<const chat::ReplyFormat>(format))] {
    return std::vector{grammar::make_constraint(program, lexicon, answer_frame(outline, parts))};
  };
}

// The one of the keys that is given and not turned off, if any.
std::optional<Field> asking_field(const Field& request) {
  std::optional<Field> asking;
  for (const std::string_view key : kAnswerKeys) {
    const Field field = request.member(key);
    if (!field.given() || (key == "grammar" && field.string().empty()) ||
        (key == "response_format" && field.object().member("type").value() == "text")) {
      continue;
    }
    if (asking) {
      throw InputError(fmt::format("{} cannot go with {}", field.name(), asking->name()));
    }
    asking = field;
  }
  return asking;
}

std::size_t add_schema(grammar::Builder& builder, const Field& schema,
                       grammar::Builder::SchemaOptions options) {
  static const json::OrderedJson anything = true;
  if (schema.given() && !schema.value().is_object() && !schema.value().is_boolean()) {
    schema.refuse("a JSON schema");
  }
  return builder.add_schema(schema.name(), schema.given() ? schema.value() : anything, options);
}

std::size_t add_answer(grammar::Builder& builder, const Field& field, chat::Ignored& ignored) {
  if (field.name() == "grammar") {
    return builder.add_gbnf(field.name(), field.string());
  }
  if (field.name() == "json_schema") {
    return add_schema(builder, field, {});
  }
  const Field type = field.member("type");
  if (type.value() == "json_object") {
    ignored.add_other_keys(field, {"type", "schema"});  // llama.cpp's clients give a schema here.
    const Field schema = field.member("schema");
    return add_schema(builder, schema, {.only_objects = !schema.given()});
  }
  if (type.value() != "json_schema") {
    type.refuse("text, json_object or json_schema");
  }
  const Field named = field.member("json_schema");
  ignored.add_other_keys(field, {"type", "json_schema"});
  ignored.add_other_keys(named.object(), {"name", "description", "schema", "strict"});
  if (named.member("description").given()) {
    ignored.add(named.member("description"), "the model sees only the messages");
  }
  if (!named.member("schema").given()) {
    named.member("schema").refuse("a JSON schema");
  }
  return add_schema(builder, named.member("schema"),
                    {.strict = named.member("strict").boolean(false)});
}

chat::ValueTypes types_of(unsigned kinds) {
  return {.string = (kinds & grammar::kString) != 0,
          .number = (kinds & grammar::kNumber) != 0,
          .boolean = (kinds & grammar::kBoolean) != 0,
          .null = (kinds & grammar::kNull) != 0,
          .container = (kinds & (grammar::kArray | grammar::kObject)) != 0};
}

// The parser is to read each value as the rules mean it, so it gets their types.
std::size_t add_xml_tool(grammar::Builder& builder, const Field& schema, bool strict,
                         chat::Tool& tool) {
  grammar::ArgumentKinds kinds;
  const std::size_t part = builder.add_xml_arguments(schema.name(), schema.value(), strict, kinds);
  tool = {.others = types_of(kinds.others)};
  for (const auto& [key, of_key] : kinds.by_key) {
    tool.parameters[key] = types_of(of_key);
  }
  return part;
}

void add_tools(grammar::Builder& builder, const Field& tools, chat::ReplyFormat& format,
               ReplyParts& parts) {
  static const json::OrderedJson no_parameters = {{"additionalProperties", false}};
  for (std::size_t index = 0; index < tools.list_size(); ++index) {
    const Field function = tools.element(index).member("function");
    const auto tool = format.tools.find(function.member("name").string());
    const bool strict = function.member("strict").boolean(false);
    if (tool == format.tools.end() || (!strict && format.policy != chat::ToolPolicy::required)) {
      continue;
    }
    const Field given = function.member("parameters");
    const Field schema = given.given() ? given : Field(no_parameters, given.name());
    parts.tools.at(static_cast<std::size_t>(std::distance(format.tools.begin(), tool))) =
        format.tool_format == chat::ToolFormat::qwen_xml
            ? add_xml_tool(builder, schema, strict, tool->second)
            : add_schema(builder, schema, {.strict = strict, .only_objects = true});
    tool->second.is_held = true;
  }
}

}  // namespace
}  // namespace structured

std::shared_ptr<const grammar::Lexicon> Model::lexicon() const {
  std::call_once(lexicon_made_, [this] {
    lexicon_ = std::make_shared<const grammar::Lexicon>(vocabulary_, tokenizer_.llama());
  });
  return lexicon_;
}

ConstraintMaker read_structure(const Model& model, const json::OrderedJson& fields,
                               chat::ReplyFormat& format, std::vector<std::string>& warnings) {
  const chat::Field request(fields, "");
  grammar::Builder builder;
  chat::Ignored ignored;
  ReplyParts parts;
  parts.tools.resize(format.tools.size());
  if (const std::optional<chat::Field> field = structured::asking_field(request)) {
    if (format.policy == chat::ToolPolicy::required) {
      ignored.add(*field, "tool_choice asks for a call");
    } else {
      parts.answer = structured::add_answer(builder, *field, ignored);
    }
  }
  if (const chat::Field plain = request.member("response_format");
      plain.member("type").value() == "text") {
    ignored.add_other_keys(plain, {"type"});
  }
  if (format.may_call()) {
    structured::add_tools(builder, request.member("tools"), format, parts);
  }
  warnings.insert(warnings.end(), ignored.warnings().begin(), ignored.warnings().end());
  warnings.insert(warnings.end(), builder.warnings().begin(), builder.warnings().end());
  return builder.empty() ? nullptr
                         : structured::maker_of(model, builder.finish(), format, std::move(parts));
}

ConstraintMaker read_structure(const Model& model, const json::OrderedJson& fields,
                               std::vector<std::string>& warnings) {
  chat::ReplyFormat format = {.markers = model.markers()};
  return read_structure(model, fields, format, warnings);
}

std::vector<std::string> set_stops_aside(const json::OrderedJson& fields,
                                         DecodeSettings& settings) {
  std::vector<std::string> warnings;
  const std::optional<chat::Field> field = structured::asking_field({fields, ""});
  if (!field || field->name() == "grammar") {
    return warnings;
  }
  for (const auto& [name, was_on] :
       {std::pair("stop", !std::exchange(settings.stop, {}).empty()),
        std::pair("stop_token_ids", !std::exchange(settings.stop_token_ids, {}).empty()),
        std::pair("stop_at_line_break", std::exchange(settings.stop_at_line_break, false))}) {
    if (was_on) {
      warnings.push_back(fmt::format("{} has no effect: under {}, a reply ends with its JSON", name,
                                     field->name()));
    }
  }
  return warnings;
}

ConstraintMaker both(ConstraintMaker first, ConstraintMaker second) {
  if (!first || !second) {
    return first ? std::move(first) : std::move(second);
  }
  return [first = std::move(first), second = std::move(second)] {
    std::vector<std::shared_ptr<Constraint>> constraints = first();
    std::ranges::move(second(), std::back_inserter(constraints));
    return constraints;
  };
}

}  // namespace engine

void constrain(const Engine& engine, Request& request, const Grammar& grammar) {
  const engine::Model& model = engine::model_of(engine);
  request.constraints =
      engine::both(request.constraints,
                   engine::structured::maker_of(model, program_of(grammar),
                                                {.markers = model.markers()}, {.answer = 0}));
}

}  // namespace nextok
