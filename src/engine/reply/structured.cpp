#include "engine/reply/structured.h"

#include <fmt/ranges.h>

#include <functional>
#include <iterator>
#include <span>
#include <utility>

#include "chat/fields.h"
#include "engine/open.h"
#include "engine/reply/answer_frame.h"
#include "grammar/builder.h"
#include "grammar/matcher/constraint.h"
#include "grammar/schema/schema_reader.h"
#include "nextok/engine/constrain.h"

namespace nextok {
namespace engine {
namespace structured {
namespace {

using chat::Field;
using Unenforced = grammar::Builder::Unenforced;

ConstraintMaker maker_of(const Model& model, std::shared_ptr<const grammar::Program> program,
                         const chat::ReplyFormat& format, ReplyParts parts) {
  return [program = std::move(program), lexicon = model.lexicon(), parts = std::move(parts),
          outline = std::make_shared<const chat::ReplyGrammar>(
              std::make_shared<const chat::ReplyFormat>(format))] {
    return std::vector{grammar::make_constraint(program, lexicon, answer_frame(outline, parts))};
  };
}

// The one field that asks for a form of answer, and is given and not turned off, if any.
std::optional<Field> asking_field(const Field& request) {
  std::optional<Field> asking;
  for (const std::string_view key : {"response_format", "json_schema", "grammar"}) {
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

std::size_t add_answer(grammar::Builder& builder, const Field& field, Unenforced unenforced,
                       chat::Ignored& ignored) {
  if (field.name() == "grammar") {
    return builder.add_gbnf(field.name(), field.string());
  }
  if (field.name() == "json_schema") {
    return add_schema(builder, field, {.unenforced = unenforced});
  }
  const Field type = field.member("type");
  if (type.value() == "json_object") {
    ignored.add_other_keys(field, {"type", "schema"});  // llama.cpp's clients give a schema here.
    const Field schema = field.member("schema");
    return add_schema(builder, schema, {.unenforced = unenforced, .only_objects = !schema.given()});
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
                    {.unenforced = named.member("strict").boolean(false) ? Unenforced::breaks_strict
                                                                         : unenforced});
}

chat::ValueTypes types_of(unsigned kinds) {
  return {.string = (kinds & grammar::kString) != 0,
          .number = (kinds & grammar::kNumber) != 0,
          .boolean = (kinds & grammar::kBoolean) != 0,
          .null = (kinds & grammar::kNull) != 0,
          .container = (kinds & (grammar::kArray | grammar::kObject)) != 0};
}

// The parser is to read each value as the rules mean it, so it gets their types.
std::size_t add_xml_tool(grammar::Builder& builder, const Field& schema, Unenforced unenforced,
                         chat::Tool& tool) {
  grammar::ArgumentKinds kinds;
  const std::size_t part =
      builder.add_xml_arguments(schema.name(), schema.value(), unenforced, kinds);
  tool = {.others = types_of(kinds.others)};
  for (const auto& [key, of_key] : kinds.by_key) {
    tool.parameters[key] = types_of(of_key);
  }
  return part;
}

// A tool whose arguments are to be held to its schema.
struct HeldTool {
  Field parameters;
  std::string name;
  bool is_strict = false;
};

std::vector<HeldTool> tools_to_hold(const Field& tools, const chat::ReplyFormat& format) {
  static const json::OrderedJson no_parameters = {{"additionalProperties", false}};
  std::vector<HeldTool> held;
  for (std::size_t index = 0; format.may_call() && index < tools.list_size(); ++index) {
    const Field function = tools.element(index).member("function");
    const std::string& name = function.member("name").string();
    const bool strict = function.member("strict").boolean(false);
    if (format.tools.contains(name) && (strict || format.policy == chat::ToolPolicy::required)) {
      const Field given = function.member("parameters");
      held.push_back({given.given() ? given : Field(no_parameters, given.name()), name, strict});
    }
  }
  return held;
}

void add_tool(grammar::Builder& builder, const HeldTool& held, chat::ReplyFormat& format,
              ReplyParts& parts) {
  const auto tool = format.tools.find(held.name);
  static_cast<void>(held.parameters.object());
  const Unenforced unenforced = held.is_strict ? Unenforced::breaks_strict : Unenforced::warns;
  parts.tools.at(static_cast<std::size_t>(std::distance(format.tools.begin(), tool))) =
      format.tool_format == chat::ToolFormat::qwen_xml
          ? add_xml_tool(builder, held.parameters, unenforced, tool->second)
          : add_schema(builder, held.parameters, {.unenforced = unenforced, .only_objects = true});
  tool->second.is_held = true;
}

// After an error, `format` and `warnings` are as they were.
ConstraintMaker compile(const Model& model, const Field& request, std::span<const HeldTool> tools,
                        chat::ReplyFormat& format, std::vector<std::string>& warnings) {
  grammar::Builder builder;
  chat::Ignored ignored;
  ReplyParts parts;
  parts.tools.resize(format.tools.size());
  const Unenforced unenforced = request.member("allow_unenforced").boolean(false)
                                    ? Unenforced::warns
                                    : Unenforced::needs_consent;
  if (const std::optional<Field> field = asking_field(request)) {
    if (format.policy == chat::ToolPolicy::required) {
      ignored.add(*field, "tool_choice asks for a call");
    } else {
      parts.answer = add_answer(builder, *field, unenforced, ignored);
    }
  }
  if (const Field plain = request.member("response_format");
      plain.member("type").value() == "text") {
    ignored.add_other_keys(plain, {"type"});
  }
  chat::ReplyFormat held = format;
  for (const HeldTool& tool : tools) {
    add_tool(builder, tool, held, parts);
  }
  ConstraintMaker maker =
      builder.empty() ? nullptr : maker_of(model, builder.finish(), held, std::move(parts));
  format = std::move(held);
  warnings.insert(warnings.end(), ignored.warnings().begin(), ignored.warnings().end());
  warnings.insert(warnings.end(), builder.warnings().begin(), builder.warnings().end());
  return maker;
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
  // Each try compiles every schema again, so after this many the loose tools are all let go.
  constexpr int kMaxTries = 3;
  const chat::Field request(fields, "");
  std::vector<structured::HeldTool> tools =
      structured::tools_to_hold(request.member("tools"), format);
  // A tool that is not strict was promised nothing, so its schema never refuses a request.
  for (int tries = 1;; ++tries) {
    try {
      return structured::compile(model, request, tools, format, warnings);
    } catch (const InputError& error) {
      const auto at_fault = [&](const structured::HeldTool& tool) {
        return !tool.is_strict &&
               std::string_view(error.what()).starts_with(tool.parameters.name());
      };
      if (tries < kMaxTries && std::erase_if(tools, at_fault) != 0) {
        warnings.push_back(fmt::format("{}; so that tool is not held to its schema", error.what()));
      } else if (std::erase_if(tools, std::not_fn(&structured::HeldTool::is_strict)) != 0) {
        warnings.push_back(
            fmt::format("{}; so a tool with no strict is not held to its schema", error.what()));
      } else {
        throw;
      }
    }
  }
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
