#include "chat/reply/schemas.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <span>
#include <utility>

#include "chat/reply/answer.h"
#include "grammar/compiler.h"
#include "nextok/json/options.h"

namespace nextok::chat {
namespace {

using grammar::Compiler;
using grammar::Unenforced;

constexpr std::size_t kMaxKeyBytes = std::size_t{1} << 20U;

std::uint32_t add_json_schema(Compiler& compiler, const Answer& answer, const Field& request,
                              const std::vector<std::string>& markers) {
  static const OrderedJson kAnything = true;
  const Field& schema = answer.value;
  const bool is_open = request.member("open_objects").boolean(false);
  const bool consents = request.member("allow_unenforced").boolean(false);
  const Unenforced lenient = consents ? Unenforced::warns : Unenforced::needs_consent;
  const auto add = [&](const OrderedJson& tree) {
    return compiler.add_schema(schema.name(), tree,
                               {.any_order = is_open, .allows_all = is_open, .reserved = markers},
                               answer.is_strict ? Unenforced::breaks_strict : lenient,
                               schema.given() ? grammar::write_json : grammar::write_json_object);
  };
  if (answer.field == "structured_outputs" && schema.value().is_string()) {  // vLLM takes text too.
    return add(json::to_tree(JsonValue::parse(schema.string(), schema.name())));
  }
  if (schema.given() && !schema.value().is_object() && !schema.value().is_boolean()) {
    schema.refuse("a JSON schema");
  }
  return add(schema.given() ? schema.value() : kAnything);
}

std::uint32_t add_answer(Compiler& compiler, const Answer& answer, const Field& request,
                         const std::vector<std::string>& markers) {
  const Field& value = answer.value;
  switch (answer.kind) {
    case Answer::Kind::schema:
      return add_json_schema(compiler, answer, request, markers);
    case Answer::Kind::gbnf:
      return compiler.add_gbnf(value.name(), value.string());
    case Answer::Kind::regex:
      return compiler.add_regex(value.name(), value.string());
    case Answer::Kind::choices:
      break;
  }
  std::vector<std::string> texts;
  texts.reserve(value.list_size());
  for (std::size_t index = 0; index < value.list_size(); ++index) {
    const std::string& text = texts.emplace_back(value.element(index).string());
    for (const std::string& marker : markers) {
      if (text.find(marker) != std::string::npos) {
        value.element(index).fail(fmt::format("holds {}, which an answer cannot", marker));
      }
    }
  }
  return compiler.add_choices(value.name(), texts);
}

// The markers that would end an answer.
std::vector<std::string> openers_of(const ReplyFormat& format) {
  std::vector<std::string> markers = {format.markers.reasoning_open};
  if (format.call_format != nullptr) {
    markers.emplace_back(format.call_format->opener);
  }
  std::erase(markers, "");
  return markers;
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

// A tool's arguments may come in any order, or one that the model writes early would skip others.
void add_tool(Compiler& compiler, const ToolSchema& schema, const ReplyFormat& format, bool is_open,
              ReplyGrammar& result) {
  const auto tool = result.tools.find(schema.name);
  const auto write = [&](grammar::Builder& builder, grammar::SetId values) {
    return format.call_format->arguments->write_grammar(builder, values, tool->second);
  };
  result.roots.tools.at(static_cast<std::size_t>(std::distance(result.tools.begin(), tool))) =
      compiler.add_schema(schema.parameters.name(), schema.parameters.object().value(),
                          {.any_order = true,
                           .allows_all = is_open,
                           .reserved = {std::string(format.call_format->arguments->delimiter)}},
                          schema.is_strict ? Unenforced::breaks_strict : Unenforced::warns, write);
  tool->second.is_constrained = true;
}

ReplyGrammar try_compile(const Field& request, std::span<const ToolSchema> tools,
                         const ReplyFormat& format, Warnings warnings) {
  Compiler compiler;
  IgnoredFields ignored;
  ReplyGrammar result = {.tools = format.tools};
  result.roots.tools.resize(format.tools.size());
  if (const std::optional<Answer> answer = read_answer(request, ignored)) {
    if (format.tool_choice == ToolChoice::required) {
      ignored.add(request.member(answer->field), "tool_choice asks for a call");
    } else {
      result.roots.answer = add_answer(compiler, *answer, request, openers_of(format));
      result.roots.is_json = answer->kind == Answer::Kind::schema;
    }
  }
  for (const ToolSchema& tool : tools) {
    add_tool(compiler, tool, format, request.member("open_objects").boolean(false), result);
  }
  result.program = compiler.empty() ? nullptr : compiler.finish();
  warnings.insert(warnings.end(), ignored.warnings().begin(), ignored.warnings().end());
  warnings.insert(warnings.end(), compiler.warnings().begin(), compiler.warnings().end());
  result.warnings = std::move(warnings);
  return result;
}

// The schema of a tool that is not strict never fails a request. If it cannot be compiled, that
// tool's arguments are left free, with a warning.
ReplyGrammar compile_schemas(const Field& request, const ReplyFormat& format) {
  // Each try compiles every schema again, so after this many all such tools are left free at once.
  constexpr int kMaxTries = 3;
  std::vector<ToolSchema> tools = schemas_to_enforce(request.member("tools"), format);
  Warnings warnings;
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

// Whether the JSON of a value is sure to be small. It gives up at once on a large one.
bool fits(const OrderedJson& value, std::size_t& room) {
  const std::size_t own = 8 + (value.is_string() ? value.get_ref<const std::string&>().size() : 0);
  bool is_small = own <= room;
  room -= is_small ? own : 0;
  for (auto each = value.begin(); is_small && value.is_structured() && each != value.end();
       ++each) {
    room -= value.is_object() ? std::min(room, each.key().size()) : 0;
    is_small = fits(*each, room);
  }
  return is_small;
}

// All that compile_schemas() reads, or nothing if that is too much to keep. The scope is part of
// it, so that a quick answer tells no other scope that a schema has been used.
std::optional<std::string> key_of(const Field& request, const ReplyFormat& format) {
  std::string key = fmt::format("{} {} {}", fmt::ptr(format.call_format),
                                static_cast<int>(format.tool_choice), format.tools.size());
  std::vector<std::string_view> names = {"allow_unenforced", "open_objects", "cache_scope", "tools",
                                         "tool_choice"};
  names.insert(names.end(), kAnswerFields.begin(), kAnswerFields.end());
  std::size_t room = request.member("cache_prompt").boolean(true) ? kMaxKeyBytes : 0;
  for (const std::string_view name : names) {
    const OrderedJson& value = request.member(name).value();
    if (!fits(value, room)) {
      return std::nullopt;
    }
    OrderedJson::to_cbor(value, key);  // Unlike dump(), it keeps bytes that are not UTF-8.
  }
  return key;
}

}  // namespace

std::size_t ReplyGrammar::bytes() const {
  constexpr std::size_t kBytesPerStep = 32;
  // Its GBNF lexer grows as replies explore it.
  const std::size_t lexer = program && program->gbnf ? grammar::SharedGbnf::kMaxSharedBytes : 0;
  return sizeof(*this) + 4 * key_bytes + lexer + (program ? program->size * kBytesPerStep : 0);
}

std::shared_ptr<const ReplyGrammar> SchemaCache::compile(const Field& request,
                                                         const ReplyFormat& format) {
  // Most requests have nothing to compile, and their tools would only crowd the cache.
  const bool compiles = !schemas_to_enforce(request.member("tools"), format).empty() ||
                        std::ranges::any_of(kAnswerFields, [&](const char* name) {
                          return request.member(name).given();
                        });
  const std::optional<std::string> key = compiles ? key_of(request, format) : std::nullopt;
  const auto make = [&] {
    ReplyGrammar made = compile_schemas(request, format);
    made.key_bytes = key ? key->size() + 256 : 0;
    return made;
  };
  return key ? compiled_.get(*key, make) : std::make_shared<const ReplyGrammar>(make());
}

}  // namespace nextok::chat
