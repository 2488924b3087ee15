#include <fmt/format.h>

#include <cmath>

#include "chat/jinja/access.h"
#include "chat/jinja/arguments.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/numbers.h"
#include "chat/jinja/operators.h"

namespace nextok::chat::jinja {
namespace {

Value or_default(const Value& value, const Arguments& arguments) {
  const auto [otherwise, if_false] = arguments.bind({"default_value", "boolean"});
  if (!value.is(Kind::undefined) && (!is_set(if_false) || is_true(value))) {
    return value;
  }
  return otherwise ? *otherwise : Value(Text());
}

Value count(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::integer(length(value));
}

Value list(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value(iterate(value));
}

Value items(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (!value.is(Kind::undefined) && !value.is(Kind::dict)) {
    fail({"'items' needs a dict, not ", value.type_name()});
  }
  return Value(value.is(Kind::dict) ? pairs_of(value.dict()) : List(), Kind::iterator);
}

Value first(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const Value subject = value.is(Kind::string) ? Value(value.text()) : Value(iterate(value));
  return get_item(subject, Value::integer(0));
}

Value last(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (value.is(Kind::iterator)) {
    fail({"'last' needs a list, not an iterator"});
  }
  return get_item(value.is(Kind::string) ? value : Value(iterate(value)), Value::integer(-1));
}

Value reverse(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (value.is(Kind::string)) {
    return get_slice(value, Value::none(), Value::none(), Value::integer(-1));
  }
  return Value(iterate(value).reversed(), value.is(Kind::iterator) ? Kind::list : Kind::iterator);
}

Value attribute(const Value& value, const Arguments& arguments) {
  const Value name(arguments.text(*arguments.bind({"name"}, 1)[0]));
  require_defined(value);
  return find_member(value, name).value_or(Value::undefined(name));
}

Mark mark_of(const Value& string) { return string.text().has_data() ? Mark::data : Mark::own; }

Value integer(const Value& value, const Arguments& arguments) {
  const auto [otherwise, base] = arguments.bind({"default", "base"});
  require_defined(value);
  if (base != nullptr && !equal(*base, Value::integer(10))) {
    unsupported({"'int' with a base other than 10"});
  }
  if (value.is_number()) {
    return to_integer(value);
  }
  if (value.is(Kind::string)) {
    if (const auto whole = parse_integer(value.view(), 10)) {
      return Value::integer(*whole, mark_of(value));
    }
    if (const auto real = parse_real(value.view()); real && std::isfinite(*real)) {
      return to_integer(Value::real(*real, mark_of(value)));
    }
  }
  return otherwise ? *otherwise : Value::integer(0);
}

Value real(const Value& value, const Arguments& arguments) {
  const auto [otherwise] = arguments.bind({"default"});
  require_defined(value);
  if (value.is_number()) {
    return Value::real(value.number(), value.mark());
  }
  if (const auto number = value.is(Kind::string) ? parse_real(value.view()) : std::nullopt) {
    return Value::real(*number, mark_of(value));
  }
  return otherwise ? *otherwise : Value::real(0);
}

Value absolute(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return with_sign(value, value.is_number() && std::signbit(value.number()) ? -1 : 1);
}

Value rounded(const Value& value, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind({"precision", "method"});
  const Value number = with_sign(value, 1);
  const std::int64_t digits = arguments.whole(precision, 0);
  const std::string_view how = method ? arguments.text(*method).view() : "common";
  if (digits < 0 || digits > 15 || !std::isfinite(number.number())) {
    unsupported({"'round' of infinity, or with a precision outside 0 to 15,"});
  }
  if (how == "common") {
    // Python rounds the exact value to decimal digits, and reads those back.
    return number.is_whole()
               ? number
               : Value::real(*parse_real(fmt::format("{:.{}f}", number.number(), digits)),
                             number.mark());
  }
  if (how != "ceil" && how != "floor") {
    fail({"the method of 'round' must be 'common', 'ceil' or 'floor'"});
  }
  const Value scale = operate(Operator::power, Value::integer(10), Value::integer(digits));
  const double scaled = operate(Operator::multiply, number, scale).number();
  const Value whole = Value::real(how == "ceil" ? std::ceil(scaled) : std::floor(scaled));
  return operate(Operator::divide, to_integer(whole), scale);
}

constexpr NamedBuiltin kFilters[] = {
    {"abs", absolute},       {"attr", attribute}, {"count", count},  {"d", or_default},
    {"default", or_default}, {"first", first},    {"float", real},   {"int", integer},
    {"items", items},        {"last", last},      {"length", count}, {"list", list},
    {"reverse", reverse},    {"round", rounded},
};

}  // namespace

Builtin find_filter(std::string_view name) {
  for (const Builtin found :
       {find_builtin(kFilters, name), find_text_filter(name), find_list_filter(name)}) {
    if (found) {
      return found;
    }
  }
  return nullptr;
}

}  // namespace nextok::chat::jinja
