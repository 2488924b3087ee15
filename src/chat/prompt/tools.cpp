#include <algorithm>
#include <utility>

#include "chat/prompt/request.h"

namespace nextok::chat {
namespace {

constexpr std::size_t kMaxTools = 1024;
// References may form a cycle, or lead every parameter to the same huge schema.
constexpr std::size_t kMaxStepsPerValue = 256;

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

void allow_none(Tools& tools) {
  for (auto& tool : tools) {
    tool.second.is_allowed = false;
  }
}

void allow(const Field& holder, Tools& tools) {
  const Field name = function_of(holder).member("name");
  const auto tool = tools.find(name.string());
  if (tool == tools.end()) {
    name.refuse("the name of one of the tools");
  }
  tool->second.is_allowed = true;
}

void read_allowed_tools(const Field& allowed, ReplyPolicy& policy) {
  const Field mode = allowed.object().member("mode");
  if (mode.value() != "auto" && mode.value() != "required") {
    mode.refuse("auto or required");
  }
  policy.requires_call = mode.value() == "required";
  const Field tools = allowed.member("tools");
  if (!tools.given()) {
    tools.refuse("a list");
  }
  for (std::size_t index = 0; index < tools.list_size(); ++index) {
    allow(tools.element(index), policy.tools);
  }
}

void read_choice(const Field& choice, ReplyPolicy& policy) {
  if (!choice.given() || choice.value() == "auto" || choice.value() == "required") {
    policy.requires_call = choice.value() == "required";
    return;
  }
  allow_none(policy.tools);
  if (choice.member("type").value() == "allowed_tools") {
    read_allowed_tools(choice.member("allowed_tools"), policy);
  } else if (choice.value().is_object()) {
    allow(choice, policy.tools);
    policy.requires_call = true;
    policy.parallel_calls = false;
  } else if (choice.value() != "none") {
    choice.refuse("none, auto, required, or an object of the type function or allowed_tools");
  }
}

bool add_if_missing(OrderedJson& object, const char* key, const OrderedJson& value) {
  const bool is_missing = object.is_object() && object.value(key, OrderedJson()).is_null();
  if (is_missing) {
    object[key] = value;
  }
  return is_missing;
}

}  // namespace

void read_tools(const Field& request, ReplyPolicy& policy) {
  const Field choice = request.member("tool_choice");
  policy.tools = read_list(request.member("tools"));
  policy.parallel_calls = request.member("parallel_tool_calls").boolean(true);
  read_choice(choice, policy);
  if (policy.requires_call && !policy.may_call()) {
    choice.fail(policy.tools.empty() ? "asks for a call, but there are no tools"
                                     : "asks for a call, but allows no tool");
  }
}

bool complete_tools(OrderedJson& tools) {
  std::size_t added = 0;
  const auto add = [&](OrderedJson& object, const char* key, const OrderedJson& value) {
    added += add_if_missing(object, key, value) ? 1U : 0U;
  };
  for (OrderedJson& tool : tools) {
    add(tool["function"], "description", "");
    add(tool["function"], "parameters", {{"type", "object"}});
    OrderedJson& parameters = tool["function"]["parameters"];
    add(parameters, "properties", OrderedJson::object());
    add(parameters, "required", OrderedJson::array());
    if (parameters.is_object()) {
      for (OrderedJson& property : parameters["properties"]) {
        add(property, "description", "");
      }
    }
  }
  return added != 0;
}

}  // namespace nextok::chat
