#include "chat/jinja/arguments.h"

#include <algorithm>
#include <limits>

#include "chat/jinja/access.h"
#include "chat/jinja/compare.h"

namespace nextok::chat::jinja {

void Arguments::bind_to(std::span<const std::string_view> names, std::size_t required,
                        std::span<const Value*> values) const {
  if (positional.size() > names.size()) {
    fail({"'", callee, "' got too many arguments"});
  }
  for (std::size_t i = 0; i < positional.size(); ++i) {
    values[i] = &positional[i];
  }
  for (const auto& [name, value] : keywords) {
    const std::size_t at = std::ranges::find(names, name.view()) - names.begin();
    if (at == names.size() || name.view().empty() || values[at] != nullptr) {
      fail({"'", callee, "' got the unexpected argument '", name.view(), "'"});
    }
    values[at] = &value;
  }
  if (std::ranges::count(values.first(required), nullptr) > 0) {
    fail({"'", callee, "' got too few arguments"});
  }
}

Value Arguments::as_tuple(std::size_t first) const {
  List items;
  for (const Value& argument : std::span(positional).subspan(first)) {
    items.push_back(argument);
  }
  return Value(items, Kind::tuple);
}

Text Arguments::text(const Value& value) const {
  if (!value.is(Kind::string)) {
    require_defined(value);
    fail({"'", callee, "' needs a string, not ", value.type_name()});
  }
  return value.text();
}

std::int64_t Arguments::whole(const Value* value, std::int64_t otherwise) const {
  if (!value) {
    return otherwise;
  }
  if (!value->is_whole()) {
    require_defined(*value);
    fail({"'", callee, "' needs an integer, not ", value->type_name()});
  }
  if (value->whole() > std::numeric_limits<std::int64_t>::max()) {
    unsupported({"so large an argument of '", callee, "'"});
  }
  return static_cast<std::int64_t>(value->whole());
}

bool is_set(const Value* argument) { return argument != nullptr && is_true(*argument); }

Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : found->run;
}

}  // namespace nextok::chat::jinja
