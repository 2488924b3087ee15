#include "chat/reply/schemas.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "chat/arguments/schema.h"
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

// Compiles the schemas of the tools that may be called. Their arguments may come in any order, or
// one that the model writes early would skip others.
class ToolCompiler {
 public:
  ToolCompiler(const Field& request, const ArgumentFormat& format, Compiler& compiler,
               ReplyGrammar& result)
      : request_(&request), format_(&format), compiler_(&compiler), result_(&result) {}

  // All share one budget, so those that must not fail go first.
  void run() {
    static const OrderedJson kAnything = true;
    const std::uint32_t any_object =
        compiler_->add_schema("tools", kAnything, {.any_order = true, .allows_all = true},
                              Unenforced::warns, grammar::write_json_object);
    result_->roots.tools.assign(result_->tools.size(), any_object);
    const Field tools = request_->member("tools");
    for (const bool is_strict : {true, false}) {
      for (std::size_t index = 0; index < tools.list_size(); ++index) {
        const Field function = tools.element(index).member("function");
        if (function.member("strict").boolean(false) == is_strict) {
          add(function, is_strict);
        }
      }
    }
  }

 private:
  static constexpr std::size_t kMaxWarnings = 8;

  // The schema of a tool that is not strict never fails a request.
  void add(const Field& function, bool is_strict) try {
    static const OrderedJson kNoParameters = {{"additionalProperties", false}};
    const auto tool = result_->tools.find(function.member("name").string());
    if (tool == result_->tools.end() || !tool->second.is_allowed) {
      return;
    }
    const Field schema = function.member("parameters");
    Tool typed = tool->second;
    const auto write = [&](grammar::Builder& builder, grammar::SetId values) {
      return write_arguments(builder, values, *format_, typed);
    };
    const std::uint32_t root = compiler_->add_schema(
        schema.name(), schema.given() ? schema.object().value() : kNoParameters,
        {.any_order = true, .allows_all = request_->member("open_objects").boolean(false)},
        is_strict ? Unenforced::breaks_strict : Unenforced::warns, write);
    result_->roots.tools.at(static_cast<std::size_t>(std::distance(result_->tools.begin(), tool))) =
        root;
    tool->second = std::move(typed);
  } catch (const InputError& error) {
    if (is_strict) {
      throw;
    }
    if (++failures_ <= kMaxWarnings) {
      result_->warnings.push_back(
          fmt::format("{}; so that tool is not held to its schema", error.what()));
    } else if (failures_ == kMaxWarnings + 1) {
      result_->warnings.emplace_back("yet another tool is not held to its schema");
    }
  }

  const Field* request_;
  const ArgumentFormat* format_;
  Compiler* compiler_;
  ReplyGrammar* result_;
  std::size_t failures_ = 0;
};

ReplyGrammar compile_schemas(const Field& request, const MarkedFormat& format,
                             const ReplyPolicy& policy) {
  Compiler compiler;
  IgnoredFields ignored;
  ReplyGrammar result = {.tools = policy.tools};
  if (const std::optional<Answer> answer = read_answer(request, ignored)) {
    if (policy.requires_call) {
      ignored.add(request.member(answer->field), "tool_choice asks for a call");
    } else {
      std::vector<std::string> markers = format.openers(!policy.tools.empty());
      std::ranges::transform(markers, markers.begin(), decoding::unmarked);
      result.roots.answer = add_answer(compiler, *answer, request, markers);
      result.roots.is_json = answer->kind == Answer::Kind::schema;
    }
  }
  if (policy.may_call()) {
    ToolCompiler(request, format.calls.value().arguments, compiler, result).run();
  }
  result.program = compiler.finish();
  std::ranges::copy(ignored.warnings(), std::back_inserter(result.warnings));
  std::ranges::copy(compiler.warnings(), std::back_inserter(result.warnings));
  return result;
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
std::optional<std::string> key_of(const Field& request, const ReplyPolicy& policy) {
  std::string key = fmt::format("{} {}", policy.requires_call, policy.tools.size());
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
  const std::size_t lexer = program->gbnf ? grammar::SharedGbnf::kMaxSharedBytes : 0;
  return sizeof(*this) + 4 * key_bytes + lexer + program->size * kBytesPerStep;
}

std::shared_ptr<const ReplyGrammar> SchemaCache::compile(const Field& request,
                                                         const MarkedFormat& format,
                                                         const ReplyPolicy& policy) {
  // Many requests have nothing to compile, and would only crowd the cache.
  const bool compiles =
      policy.may_call() || std::ranges::any_of(kAnswerFields, [&](const char* name) {
        return request.member(name).given();
      });
  const std::optional<std::string> key = compiles ? key_of(request, policy) : std::nullopt;
  const auto make = [&] {
    ReplyGrammar made = compile_schemas(request, format, policy);
    made.key_bytes = key ? key->size() + 256 : 0;
    return made;
  };
  return key ? compiled_.get(*key, make) : std::make_shared<const ReplyGrammar>(make());
}

}  // namespace nextok::chat
