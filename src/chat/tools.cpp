#include "chat/tools.h"

#include <algorithm>
#include <utility>

namespace nextok::chat {
namespace {

constexpr std::size_t kLongestName = 128;
constexpr std::size_t kMostTools = 1024;
// References may form a cycle, or lead every parameter to the same huge schema.
constexpr std::size_t kMostStepsForAValue = 256;

// No format has to escape these.
constexpr std::string_view kNameBytes =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";

void allow(std::string_view type, ValueTypes& types) {
  types.string |= type == "string";
  types.number |= type == "number" || type == "integer";
  types.boolean |= type == "boolean";
  types.null |= type == "null";
  types.container |= type == "object" || type == "array";
}

// Reads the types of a schema's parameters. It is lenient, since a schema is the client's to check.
class TypeReader {
 public:
  explicit TypeReader(const OrderedJson& root) {
    for (const char* folder : {"$defs", "definitions"}) {
      if (const auto found = root.find(folder); found != root.end()) {
        for (const auto& entry : found->items()) {
          definitions_[fmt::format("#/{}/{}", folder, entry.key())] = &entry.value();
        }
      }
    }
  }

  ValueTypes types_of(const OrderedJson& schema) {
    types_ = {};
    steps_ = 0;
    read_schema(schema);
    return types_;
  }

 private:
  bool step() { return ++steps_ <= kMostStepsForAValue; }

  void read_schema(const OrderedJson& schema) {
    if (schema.is_object()) {
      for (auto entry = schema.begin(); entry != schema.end() && step(); ++entry) {
        read_keyword(entry.key(), entry.value());
      }
    }
  }

  void read_keyword(const std::string& keyword, const OrderedJson& value) {
    if (keyword == "const") {
      allow(value.type_name(), types_);
    } else if (keyword == "$ref" && value.is_string()) {
      if (const auto found = definitions_.find(value.get_ref<const std::string&>());
          found != definitions_.end()) {
        read_schema(*found->second);
      }
    } else if (keyword == "type" || keyword == "enum") {
      // A lone string iterates as itself.
      for (auto each = value.begin(); each != value.end() && step(); ++each) {
        const bool is_name = keyword == "type" && each->is_string();
        allow(is_name ? std::string_view(each->get_ref<const std::string&>()) : each->type_name(),
              types_);
      }
    } else if (keyword == "anyOf" || keyword == "oneOf" || keyword == "allOf") {
      for (auto each = value.begin(); each != value.end() && step(); ++each) {
        read_schema(*each);
      }
    }
  }

  ValueTypes types_;
  std::size_t steps_ = 0;
  std::map<std::string, const OrderedJson*> definitions_;
};

Tool read_parameters(const Field& parameters) {
  Tool tool;
  if (const OrderedJson& properties = parameters.member("properties").value();
      properties.is_object()) {
    TypeReader reader(parameters.value());
    for (const auto& entry : properties.items()) {
      tool.parameters[entry.key()] = reader.types_of(entry.value());
    }
  }
  return tool;
}

Field function_of(const Field& holder) {
  if (const Field type = holder.object().member("type"); type.value() != "function") {
    type.refuse("\"function\"");
  }
  return holder.member("function").object();
}

Tools read_list(const Field& list) {
  if (list.list_size() > kMostTools) {
    throw InputError(fmt::format("tools must be at most {}, not {}", kMostTools, list.list_size()));
  }
  Tools tools;
  for (std::size_t index = 0; index < list.list_size(); ++index) {
    const Field function = function_of(list.element(index));
    const Field name = function.member("name");
    if (name.string().empty() || name.string().size() > kLongestName ||
        name.string().find_first_not_of(kNameBytes) != std::string::npos) {
      name.refuse(fmt::format("1 to {} letters, digits or any of _-.:/", kLongestName));
    }
    if (!tools.emplace(name.string(), read_parameters(function.member("parameters"))).second) {
      name.refuse("unlike the name of every other tool");
    }
    static_cast<void>(function.member("strict").boolean(false));  // The engine acts on it.
  }
  return tools;
}

void read_choice(const Field& choice, ReplyFormat& format) {
  if (choice.value().is_object()) {
    const Field name = function_of(choice).member("name");
    if (!format.tools.contains(name.string())) {
      name.refuse("the name of one of the tools");
    }
    std::erase_if(format.tools, [&](const auto& tool) { return tool.first != name.string(); });
    format.policy = ToolPolicy::required;
    format.parallel_calls = false;
  } else if (!choice.given() || choice.value() == "auto") {
    format.policy = ToolPolicy::automatic;
  } else if (choice.value() == "required") {
    format.policy = ToolPolicy::required;
  } else if (choice.value() != "none") {
    choice.refuse("none, auto, required or an object that names a function");
  }
}

std::string why_no_calls(const Dialect& dialect) {
  if (dialect.tool_format == ToolFormat::none) {
    return "the chat template has no tools";
  }
  return fmt::format(
      "the chat template's format for tool calls{} is none of Hermes JSON, Qwen XML and Llama 3",
      dialect.sample_call.empty() ? "" : ", " + json::excerpt(dialect.sample_call) + ",");
}

}  // namespace

bool read_tools(const Field& request, const Dialect& dialect, ReplyFormat& format,
                Ignored& ignored) {
  const Field tools = request.member("tools");
  const Field parallel = request.member("parallel_tool_calls");
  format.tools = read_list(tools);
  format.parallel_calls = parallel.boolean(true);
  read_choice(request.member("tool_choice"), format);
  const bool is_known =
      dialect.tool_format != ToolFormat::none && dialect.tool_format != ToolFormat::unknown;
  if (format.policy == ToolPolicy::required && (format.tools.empty() || !is_known)) {
    throw InputError(
        fmt::format("tool_choice asks for a call, but {}",
                    format.tools.empty() ? "there are no tools" : why_no_calls(dialect)));
  }
  if (format.tools.empty()) {
    return false;
  }
  if (is_known) {
    format.tool_format = dialect.tool_format;
    return true;
  }
  if (dialect.tool_format == ToolFormat::none || format.policy == ToolPolicy::none) {
    ignored.add(tools, why_no_calls(dialect));
    return false;
  }
  ignored.add(request.member("tool_choice"),
              why_no_calls(dialect) + ", so any call to the tools stays in the content");
  return true;
}

}  // namespace nextok::chat
