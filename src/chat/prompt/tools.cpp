#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "chat/formats/call_format.h"
#include "chat/prompt/request.h"

namespace nextok::chat {
namespace {

constexpr std::size_t kMaxNameBytes = 128;
constexpr std::size_t kMaxTools = 1024;
// References may form a cycle, or lead every parameter to the same huge schema.
constexpr std::size_t kMaxStepsPerValue = 256;

// The bytes that a tool's name may have. No call format has to escape them.
constexpr std::string_view kNameBytes =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";

// Reads the types of a schema's parameters. It never fails, since a tool's schema need not be one
// that can be enforced.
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

  grammar::JsonTypes types_of(const OrderedJson& schema) {
    types_ = 0;
    steps_ = 0;
    read_schema(schema);
    return types_;
  }

 private:
  bool step() { return ++steps_ <= kMaxStepsPerValue; }

  void read_schema(const OrderedJson& schema) {
    if (schema.is_object()) {
      for (auto entry = schema.begin(); entry != schema.end() && step(); ++entry) {
        read_keyword(entry.key(), entry.value());
      }
    }
  }

  void read_keyword(const std::string& keyword, const OrderedJson& value) {
    if (keyword == "const") {
      types_ |= grammar::types_named(value.type_name());
    } else if (keyword == "$ref" && value.is_string()) {
      if (const auto found = definitions_.find(value.get_ref<const std::string&>());
          found != definitions_.end()) {
        read_schema(*found->second);
      }
    } else if (keyword == "type" || keyword == "enum") {
      // A lone string iterates as itself.
      for (auto each = value.begin(); each != value.end() && step(); ++each) {
        const bool is_name = keyword == "type" && each->is_string();
        types_ |= grammar::types_named(
            is_name ? std::string_view(each->get_ref<const std::string&>()) : each->type_name());
      }
    } else if (keyword == "anyOf" || keyword == "oneOf" || keyword == "allOf") {
      for (auto each = value.begin(); each != value.end() && step(); ++each) {
        read_schema(*each);
      }
    }
  }

  grammar::JsonTypes types_ = 0;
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
  if (list.list_size() > kMaxTools) {
    list.fail(fmt::format("must be at most {}, not {}", kMaxTools, list.list_size()));
  }
  Tools tools;
  for (std::size_t index = 0; index < list.list_size(); ++index) {
    const Field function = function_of(list.element(index));
    const Field name = function.member("name");
    if (name.string().empty() || name.string().size() > kMaxNameBytes ||
        name.string().find_first_not_of(kNameBytes) != std::string::npos) {
      name.refuse(fmt::format("1 to {} letters, digits or any of _-.:/", kMaxNameBytes));
    }
    if (!tools.emplace(name.string(), read_parameters(function.member("parameters"))).second) {
      name.refuse("unlike the name of every other tool");
    }
    static_cast<void>(function.member("strict").boolean(false));  // Only its type is checked here.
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
    format.tool_choice = ToolChoice::required;
    format.parallel_calls = false;
  } else if (!choice.given() || choice.value() == "auto") {
    format.tool_choice = ToolChoice::automatic;
  } else if (choice.value() == "required") {
    format.tool_choice = ToolChoice::required;
  } else if (choice.value() != "none") {
    choice.refuse("none, auto, required or an object that names a function");
  }
}

std::string why_no_calls(const ChatTemplate& chat_template) {
  if (!chat_template.shows_tools) {
    return "the chat template has no tools";
  }
  std::vector<std::string_view> names;
  for (const CallFormat& format : call_formats()) {
    if (format.arguments != nullptr) {
      names.push_back(format.name);
    }
  }
  const std::string& sample = chat_template.sample_call;
  return fmt::format("the chat template's format for tool calls{} is none of {} and {}",
                     sample.empty() ? "" : ", " + json::excerpt(sample) + ",",
                     fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace

bool read_tools(const Field& request, const ChatTemplate& chat_template, ReplyFormat& format,
                IgnoredFields& ignored) {
  const Field tools = request.member("tools");
  const Field parallel = request.member("parallel_tool_calls");
  const Field choice = request.member("tool_choice");
  format.tools = read_list(tools);
  format.parallel_calls = parallel.boolean(true);
  read_choice(choice, format);
  const bool is_known = chat_template.call_format != nullptr;
  if (format.tool_choice == ToolChoice::required && (format.tools.empty() || !is_known)) {
    choice.fail(fmt::format("asks for a call, but {}", format.tools.empty()
                                                           ? "there are no tools"
                                                           : why_no_calls(chat_template)));
  }
  if (format.tools.empty()) {
    return false;
  }
  if (is_known) {
    format.call_format = chat_template.call_format;
    return true;
  }
  if (!chat_template.shows_tools || format.tool_choice == ToolChoice::none) {
    ignored.add(tools, why_no_calls(chat_template));
    return false;
  }
  ignored.add(choice,
              why_no_calls(chat_template) + ", so any call to the tools stays in the content");
  return true;
}

}  // namespace nextok::chat
