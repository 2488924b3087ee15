#include "chat/reply/schemas.h"

#include <functional>
#include <iterator>
#include <span>
#include <utility>

#include "grammar/compiler.h"

namespace nextok::chat {
namespace {

using grammar::Compiler;
using grammar::Unenforced;

// A schema that is not given allows any object.
std::uint32_t add_json_schema(Compiler& compiler, const Field& schema, Unenforced unenforced) {
  static const OrderedJson kAnything = true;
  if (schema.given() && !schema.value().is_object() && !schema.value().is_boolean()) {
    schema.refuse("a JSON schema");
  }
  return compiler.add_schema(schema.name(), unenforced, [&](grammar::Rules& rules) {
    return grammar::write_schema(schema.given() ? schema.value() : kAnything,
                                 /*only_objects=*/!schema.given(), rules);
  });
}

std::uint32_t add_answer(Compiler& compiler, const Field& field, Unenforced unenforced,
                         IgnoredFields& ignored) {
  if (field.name() == "grammar") {
    return compiler.add_gbnf(field.name(), field.string());
  }
  if (field.name() == "json_schema") {
    return add_json_schema(compiler, field, unenforced);
  }
  const Field type = field.member("type");
  if (type.value() == "json_object") {
    ignored.add_other_keys(field, {"type", "schema"});  // llama.cpp's clients give a schema here.
    return add_json_schema(compiler, field.member("schema"), unenforced);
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
  const Field schema = named.member("schema");
  if (!schema.given()) {
    schema.refuse("a JSON schema");
  }
  const bool is_strict = named.member("strict").boolean(false);
  return add_json_schema(compiler, schema, is_strict ? Unenforced::breaks_strict : unenforced);
}

struct ToolSchema {
  Field parameters;
  std::string name;
  bool is_strict = false;
};

std::vector<ToolSchema> schemas_to_enforce(const Field& tools, const ReplyFormat& format) {
  static const OrderedJson kNoParameters = {{"additionalProperties", false}};
  std::vector<ToolSchema> schemas;
  for (std::size_t index = 0; format.may_call() && index < tools.list_size(); ++index) {
    const Field function = tools.element(index).member("function");
    const std::string& name = function.member("name").string();
    const bool is_strict = function.member("strict").boolean(false);
    if (format.tools.contains(name) && (is_strict || format.tool_choice == ToolChoice::required)) {
      const Field own = function.member("parameters");
      schemas.push_back({own.given() ? own : Field(kNoParameters, own.name()), name, is_strict});
    }
  }
  return schemas;
}

void add_tool(Compiler& compiler, const ToolSchema& schema, ReplyFormat& format,
              ReplyRoots& roots) {
  const auto tool = format.tools.find(schema.name);
  const OrderedJson& parameters = schema.parameters.object().value();
  const auto write = [&](grammar::Rules& rules) {
    return format.call_format->arguments->write_rules(parameters, rules, tool->second);
  };
  roots.tools.at(static_cast<std::size_t>(std::distance(format.tools.begin(), tool))) =
      compiler.add_schema(schema.parameters.name(),
                          schema.is_strict ? Unenforced::breaks_strict : Unenforced::warns, write);
  tool->second.is_constrained = true;
}

// After an error, `format` and `warnings` are as they were.
ReplyGrammar try_compile(const Field& request, std::span<const ToolSchema> tools,
                         ReplyFormat& format, Warnings& warnings) {
  Compiler compiler;
  IgnoredFields ignored;
  ReplyGrammar result;
  result.roots.tools.resize(format.tools.size());
  const Unenforced unenforced = request.member("allow_unenforced").boolean(false)
                                    ? Unenforced::warns
                                    : Unenforced::needs_consent;
  if (const std::optional<Field> field = answer_field(request)) {
    if (format.tool_choice == ToolChoice::required) {
      ignored.add(*field, "tool_choice asks for a call");
    } else {
      result.roots.answer = add_answer(compiler, *field, unenforced, ignored);
    }
  }
  if (const Field plain = request.member("response_format");
      plain.member("type").value() == "text") {
    ignored.add_other_keys(plain, {"type"});
  }
  ReplyFormat updated = format;
  for (const ToolSchema& tool : tools) {
    add_tool(compiler, tool, updated, result.roots);
  }
  result.compiled = compiler.empty() ? nullptr : compiler.finish();
  format = std::move(updated);
  warnings.insert(warnings.end(), ignored.warnings().begin(), ignored.warnings().end());
  warnings.insert(warnings.end(), compiler.warnings().begin(), compiler.warnings().end());
  return result;
}

}  // namespace

std::optional<Field> answer_field(const Field& request) {
  std::optional<Field> found;
  for (const std::string_view key : {"response_format", "json_schema", "grammar"}) {
    const Field field = request.member(key);
    if (!field.given() || (key == "grammar" && field.string().empty()) ||
        (key == "response_format" && field.object().member("type").value() == "text")) {
      continue;
    }
    if (found) {
      field.fail("cannot go with " + found->name());
    }
    found = field;
  }
  return found;
}

// The schema of a tool that is not strict never fails a request. If it cannot be compiled, that
// tool's arguments are left free, with a warning.
ReplyGrammar compile_schemas(const Field& request, ReplyFormat& format, Warnings& warnings) {
  // Each try compiles every schema again, so after this many all such tools are left free at once.
  constexpr int kMaxTries = 3;
  std::vector<ToolSchema> tools = schemas_to_enforce(request.member("tools"), format);
  for (int tries = 1;; ++tries) {
    try {
      return try_compile(request, tools, format, warnings);
    } catch (const InputError& error) {
      const auto is_at_fault = [&](const ToolSchema& tool) {
        return !tool.is_strict && error.field() == tool.parameters.name();
      };
      if (tries < kMaxTries && std::erase_if(tools, is_at_fault) != 0) {
        warnings.push_back(fmt::format("{}; so that tool is not held to its schema", error.what()));
      } else if (std::erase_if(tools, std::not_fn(&ToolSchema::is_strict)) != 0) {
        warnings.push_back(
            fmt::format("{}; so a tool with no strict is not held to its schema", error.what()));
      } else {
        throw;
      }
    }
  }
}

}  // namespace nextok::chat
