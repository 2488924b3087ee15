#include "chat/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "chat/jinja/access.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/print.h"
#include "chat/jinja/strings.h"

namespace nextok::chat::jinja {
namespace {

constexpr std::string_view kSymbols[] = {"+", "-", "*", "/", "//", "%", "**"};

// Value::integer() refuses what this gives for a product that is too large.
Integer product(Integer a, Integer b) {
  constexpr Integer kOverflow = Integer{1} << 100U;
  return std::abs(static_cast<double>(a) * static_cast<double>(b)) > 0x1p99 ? kOverflow : a * b;
}

Integer whole_result(Operator op, Integer a, Integer b) {
  switch (op) {
    case Operator::add:
      return a + b;
    case Operator::subtract:
      return a - b;
    case Operator::multiply:
      return product(a, b);
    case Operator::power: {
      Integer result = 1;
      for (; b > 0; b /= 2, a = product(a, a)) {
        result = b % 2 == 1 ? product(result, a) : result;
      }
      return result;
    }
    default: {
      const Integer quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
      return op == Operator::modulo ? a - quotient * b : quotient;
    }
  }
}

double real_result(Operator op, double a, double b) {
  switch (op) {
    case Operator::add:
      return a + b;
    case Operator::subtract:
      return a - b;
    case Operator::multiply:
      return a * b;
    case Operator::divide:
      return a / b;
    case Operator::power:
      if (std::isinf(std::pow(a, b))) {
        unsupported({"an infinite power"});
      }
      return std::pow(a, b);
    default:
      break;
  }
  // The remainder has the sign of the divisor, and the quotient is rounded down.
  const double remainder = std::fmod(a, b);
  const bool is_opposite = remainder != 0 && (remainder < 0) != (b < 0);
  if (op == Operator::modulo) {
    return is_opposite ? remainder + b : std::copysign(remainder, b);
  }
  const double quotient = (a - remainder) / b - (is_opposite ? 1 : 0);
  if (quotient == 0) {
    return std::copysign(0.0, a / b);
  }
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

Value calculate(Operator op, const Value& a, const Value& b) {
  if (op >= Operator::divide && op <= Operator::modulo && b.number() == 0) {
    fail({"division by zero"});
  }
  const Mark mark = std::max(a.mark(), b.mark());
  if (a.is_whole() && b.is_whole()) {
    if (op == Operator::divide && std::max(std::abs(a.number()), std::abs(b.number())) >= 0x1p53) {
      unsupported({"'/' on an integer of more than 53 bits"});
    }
    if (op != Operator::divide && (op != Operator::power || b.whole() >= 0)) {
      return Value::integer(whole_result(op, a.whole(), b.whole()), mark);
    }
  }
  return Value::real(real_result(op, a.number(), b.number()), mark);
}

bool is_list_or_tuple(const Value& value) { return value.is(Kind::list) || value.is(Kind::tuple); }

Value repeat(const Value& value, Integer count) {
  const auto times = static_cast<std::int64_t>(std::clamp<Integer>(count, 0, Integer{1} << 40U));
  if (value.is(Kind::string)) {
    TextBuilder out;
    out.repeat(value.text(), times);
    return Value(out.take(), value.is_markup());
  }
  const List items = value.list();
  List all;
  for (std::int64_t i = 0; i < times && items.size() > 0; ++i) {
    for (const Value& item : items) {
      all.push_back(item);
    }
  }
  return Value(all, value.kind());
}

// A string marked safe escapes the plain one that it meets, even with autoescaping off.
Value add_strings(const Value& a, const Value& b) {
  if (!a.is_markup() && !b.is_markup()) {
    return Value(a.text() + b.text());
  }
  const auto escaped = [](const Value& v) {
    return v.is_markup() ? v.text() : escape_html(v.text());
  };
  return Value(escaped(a) + escaped(b), true);
}

Value arithmetic(Operator op, const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) {
    return calculate(op, a, b);
  }
  if (op == Operator::add && a.is(Kind::string) && b.is(Kind::string)) {
    return add_strings(a, b);
  }
  if (op == Operator::add && a.kind() == b.kind() && is_list_or_tuple(a)) {
    return Value(a.list() + b.list(), a.kind());
  }
  if (op == Operator::multiply && (a.is_whole() || b.is_whole())) {
    const Value& other = a.is_whole() ? b : a;
    if (other.is(Kind::string) || is_list_or_tuple(other)) {
      return repeat(other, (a.is_whole() ? a : b).whole());
    }
  }
  if (op == Operator::modulo && a.is(Kind::string)) {
    if (a.is_markup()) {
      unsupported({"formatting a string marked safe"});
    }
    return Value(format_percent(a.text(), b));
  }
  require_defined(a);
  require_defined(b);
  if (op == Operator::subtract && (a.is(Kind::view) || b.is(Kind::view))) {
    unsupported({"'-' on a view of a dict"});
  }
  fail({"cannot apply '", kSymbols[static_cast<int>(op)], "' to ", a.type_name(), " and ",
        b.type_name()});
}

}  // namespace

Value operate(Operator op, const Value& a, const Value& b) {
  switch (op) {
    case Operator::concatenate:
      return Value(to_text(a) + to_text(b));
    case Operator::equal:
      return Value::boolean(equal(a, b));
    case Operator::not_equal:
      return Value::boolean(!equal(a, b));
    case Operator::less:
      return Value::boolean(order(a, b) < 0);
    case Operator::less_equal:
      return Value::boolean(order(a, b) <= 0);
    case Operator::greater:
      return Value::boolean(order(a, b) > 0);
    case Operator::greater_equal:
      return Value::boolean(order(a, b) >= 0);
    case Operator::in:
      return Value::boolean(contains(b, a));
    case Operator::not_in:
      return Value::boolean(!contains(b, a));
    default:
      return arithmetic(op, a, b);
  }
}

Value with_sign(const Value& value, int sign) {
  if (!value.is_number()) {
    require_defined(value);
    fail({"cannot give a sign to ", value.type_name()});
  }
  return value.is_whole() ? Value::integer(sign * value.whole(), value.mark())
                          : Value::real(sign * value.number(), value.mark());
}

}  // namespace nextok::chat::jinja
