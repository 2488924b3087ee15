#include "chat/jinja/template.h"

#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "chat/jinja/interpreter.h"
#include "chat/jinja/render.h"

namespace nextok::chat {
namespace jinja {
namespace {

// Where a value is in the caller's data, as far as it matters to finding the roles.
enum class Within { messages, message, other };

Value import_string(std::string_view bytes, Mark mark) {
  const Text text(bytes, mark);
  if (!text.is_ascii() && !base::is_utf8(bytes)) {
    fail({"a variable holds text that is not UTF-8"});
  }
  return Value(text);
}

Value import_scalar(const OrderedJson& json, Mark mark) {
  if (json.is_string()) {
    return import_string(json.get_ref<const std::string&>(), mark);
  }
  if (json.is_boolean()) {
    return Value::boolean(json.get<bool>(), mark);
  }
  if (json.is_number_unsigned()) {
    return Value::integer(json.get<std::uint64_t>(), mark);
  }
  if (json.is_number_integer()) {
    return Value::integer(json.get<std::int64_t>(), mark);
  }
  if (json.is_number_float()) {
    return Value::real(json.get<double>(), mark);
  }
  if (!json.is_null()) {
    unsupported({"a variable of the type ", json.type_name()});
  }
  return Value::none(mark);
}

Value import_value(const OrderedJson& json, Mark mark, Within within, int& depth) {
  if (!json.is_structured()) {
    return import_scalar(json, mark);
  }
  const Level level(depth, kMaxValueDepth, "the nesting of a variable");
  if (json.is_array()) {
    const Within inside = within == Within::messages ? Within::message : Within::other;
    List items;
    for (const OrderedJson& item : json) {
      items.push_back(import_value(item, mark, inside, depth));
    }
    return Value(items);
  }
  auto dict = std::make_shared<Dict>();
  for (const auto& [key, item] : json.get_ref<const OrderedJson::object_t&>()) {
    const bool is_role = within == Within::message && key == "role" && item.is_string();
    dict->set(import_string(key, mark),
              import_value(item, is_role ? Mark::own : mark, Within::other, depth));
  }
  return Value(dict);
}

std::vector<Value> import_globals(const Program& program, const OrderedJson& trusted,
                                  const OrderedJson& data) {
  for (const OrderedJson* variables : {&trusted, &data}) {
    if (!variables->is_object() && !variables->is_null()) {
      fail({"the variables must be an object, not ", variables->type_name()});
    }
  }
  for (auto at = trusted.begin(); at != trusted.end(); ++at) {
    if (data.contains(at.key())) {
      fail({"the variable '", at.key(), "' is given twice"});
    }
  }
  std::vector<Value> globals;
  for (const Value& name : program.globals) {
    spend(trusted.size() + data.size());
    const std::string key(name.view());
    int depth = 0;
    if (const auto own = trusted.find(key); own != trusted.end()) {
      globals.push_back(import_value(*own, Mark::own, Within::other, depth));
    } else if (const auto given = data.find(key); given != data.end()) {
      const Within within = key == "messages" ? Within::messages : Within::other;
      globals.push_back(import_value(*given, Mark::data, within, depth));
    } else {
      globals.push_back(find_global(name));
    }
  }
  return globals;
}

}  // namespace

std::vector<Span> render(const Program& program, const OrderedJson& trusted,
                         const OrderedJson& data, const Limits& limits) {
  int line = 0;
  try {
    Budget budget(limits);
    const Text text =
        Interpreter(import_globals(program, trusted, data), budget, line).run(program);
    Allocation allocation;
    std::vector<Span> spans;
    for (std::size_t at = 0; at < text.size();) {
      const Text::Run run = text.run_at(at);
      allocation.grow(sizeof(Span) + run.end - at);
      spans.push_back({std::string(text.view().substr(at, run.end - at)), run.mark == Mark::data});
      at = run.end;
    }
    return spans;
  } catch (const Failure& failure) {
    throw_at(line, failure);
  }
}

}  // namespace jinja

Template::Template(std::string_view source)
    : program_(std::make_shared<const jinja::Program>(jinja::compile(source))) {}

std::vector<Span> Template::render(const OrderedJson& trusted, const OrderedJson& data,
                                   const std::atomic<bool>* cancel) const {
  return jinja::render(*program_, trusted, data, {.cancel = cancel});
}

std::vector<Span> Template::render_sample(const OrderedJson& trusted,
                                          const OrderedJson& data) const {
  return jinja::render(*program_, trusted, data,
                       {.steps = 500'000, .memory = std::size_t{4} << 20U});
}

bool Template::reads(std::string_view variable) const {
  for (std::size_t i = 0; i < program_->globals.size(); ++i) {
    if (program_->globals[i].view() == variable) {
      return program_->is_read[i];
    }
  }
  return false;
}

}  // namespace nextok::chat
