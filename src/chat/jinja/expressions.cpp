#include "chat/jinja/access.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/interpreter.h"

namespace nextok::chat::jinja {
namespace {

void add_keywords(const Value& dict, Arguments& arguments) {
  if (!dict.is(Kind::dict)) {
    fail({"'**' needs a dict, not ", dict.type_name()});
  }
  for (const Entry& entry : dict.dict().entries()) {
    spend(1);
    arguments.keywords.emplace_back(Value(arguments.text(entry.first)), entry.second);
  }
}

void refuse_repeats(const Arguments& arguments) {
  if (arguments.keywords.size() < 2) {
    return;
  }
  Dict seen;
  for (const Entry& entry : arguments.keywords) {
    if (seen.find(entry.first)) {
      fail({"'", arguments.callee, "' got the argument '", entry.first.view(), "' twice"});
    }
    seen.set(entry.first, {});
  }
}

}  // namespace

Value Interpreter::evaluate(const Expression& expression, Frame& frame) {
  budget_.spend(1);
  if (expression.form == Form::literal) {
    return expression.value;
  }
  if (expression.form == Form::variable) {
    return frame.at(expression.place);
  }
  const Level level = deeper();
  switch (expression.form) {
    case Form::list:
    case Form::tuple:
    case Form::dict:
      return collect(expression, frame);
    case Form::attribute:
    case Form::item:
    case Form::slice:
      return look_into(expression, frame);
    case Form::call:
      return invoke(expression, frame);
    case Form::filter:
    case Form::test:
      return apply(expression, frame);
    case Form::minus:
    case Form::plus:
    case Form::binary:
      return combine(expression, frame);
    case Form::chain:
      return compare(expression, frame);
    case Form::captured:
      return frame.captured;
    default:
      return decide(expression, frame);
  }
}

Value Interpreter::collect(const Expression& expression, Frame& frame) {
  const std::vector<Expression>& operands = expression.operands;
  if (expression.form == Form::dict) {
    auto dict = std::make_shared<Dict>();
    for (std::size_t i = 0; i < operands.size(); i += 2) {
      const Value key = evaluate(operands[i], frame);
      dict->set(key, evaluate(operands[i + 1], frame));
    }
    return Value(std::move(dict));
  }
  List items;
  for (const Expression& operand : operands) {
    items.push_back(evaluate(operand, frame));
  }
  return Value(std::move(items), expression.form == Form::list ? Kind::list : Kind::tuple);
}

Value Interpreter::look_into(const Expression& expression, Frame& frame) {
  const std::vector<Expression>& operands = expression.operands;
  const Value subject = evaluate(operands[0], frame);
  if (expression.form == Form::attribute) {
    line_ = expression.line;
    return get_attribute(subject, expression.value);
  }
  const Value key = evaluate(operands[1], frame);
  line_ = expression.line;
  if (expression.form == Form::item) {
    return get_item(subject, key);
  }
  const Value stop = evaluate(operands[2], frame);
  return get_slice(subject, key, stop, evaluate(operands[3], frame));
}

Value Interpreter::combine(const Expression& expression, Frame& frame) {
  const Value first = evaluate(expression.operands[0], frame);
  if (expression.form != Form::binary) {
    return with_sign(first, expression.form == Form::minus ? -1 : 1);
  }
  const Value second = evaluate(expression.operands[1], frame);
  line_ = expression.line;
  return operate(expression.op, first, second);
}

Value Interpreter::decide(const Expression& expression, Frame& frame) {
  const std::vector<Expression>& operands = expression.operands;
  if (expression.form == Form::conditional) {
    if (is_true(evaluate(operands[1], frame))) {
      return evaluate(operands[0], frame);
    }
    return operands.size() > 2 ? evaluate(operands[2], frame) : Value();
  }
  Value first = evaluate(operands[0], frame);
  if (expression.form == Form::logical_not) {
    return Value::boolean(!is_true(first));
  }
  if (is_true(first) == (expression.form == Form::logical_or)) {
    return first;
  }
  return evaluate(operands[1], frame);
}

Value Interpreter::compare(const Expression& chain, Frame& frame) {
  Value left = evaluate(chain.operands[0], frame);
  for (const Expression& link : std::span(chain.operands).subspan(1)) {
    Value right = evaluate(link.operands[0], frame);
    line_ = link.line;
    if (!is_true(operate(link.op, left, right))) {
      return Value::boolean(false);
    }
    left = std::move(right);
  }
  return Value::boolean(true);
}

Value Interpreter::apply(const Expression& call, Frame& frame) {
  const Value subject = evaluate(call.operands[0], frame);
  const Arguments arguments = arguments_of(call, frame);
  if (!call.builtin) {
    refuse_builtin(call);
  }
  return call.builtin(subject, arguments);
}

Value Interpreter::invoke(const Expression& call, Frame& frame, const Value* caller) {
  const Value function = evaluate(call.operands[0], frame);
  Arguments arguments = arguments_of(call, frame);
  if (function.is(Kind::undefined) && call.operands[0].form == Form::attribute) {
    if (const std::optional<Value> result = change_list(call.operands[0], arguments, frame)) {
      return *result;
    }
    fail({"the method '", arguments.callee, "' does not exist, or would change its value"});
  }
  if (!function.is(Kind::function)) {
    require_defined(function);
    fail({"cannot call ", function.type_name()});
  }
  if (caller) {
    arguments.keywords.emplace_back(string_value(kCaller, Mark::own), *caller);
  }
  return function.object().call(arguments);
}

// Kimi's templates keep a queue in a namespace, and call ns.list.append(x) and ns.list.pop(0).
// Lists are immutable here, so the namespace gets a new one.
std::optional<Value> Interpreter::change_list(const Expression& method, const Arguments& arguments,
                                              Frame& frame) {
  const Expression& place = method.operands[0];
  if (place.form != Form::attribute || place.operands[0].form != Form::variable ||
      arguments.positional.size() != 1) {
    return std::nullopt;
  }
  const Value owner = evaluate(place.operands[0], frame);
  const Value list = evaluate(place, frame);
  if (!owner.is(Kind::name_space) || !list.is(Kind::list)) {
    return std::nullopt;
  }
  const List items = list.list();
  const Value& argument = arguments.positional[0];
  if (arguments.callee == "append") {
    set_in_namespace(owner.dict(), place.value, Value(items + List{argument}));
    return Value::none();
  }
  if (arguments.callee != "pop" || !equal(argument, Value::integer(0)) || items.size() == 0) {
    return std::nullopt;
  }
  set_in_namespace(owner.dict(), place.value, Value(items.slice(1, items.size())));
  return items[0];
}

Arguments Interpreter::arguments_of(const Expression& call, Frame& frame) {
  const Value& name = call.form == Form::call ? call.operands[0].value : call.value;
  Arguments arguments{name.is(Kind::string) ? name.view() : "a function"};
  for (const Expression& argument : std::span(call.operands).subspan(1)) {
    if (argument.form == Form::keyword) {
      arguments.keywords.emplace_back(argument.value, evaluate(argument.operands[0], frame));
    } else if (argument.form == Form::spread_dict) {
      add_keywords(evaluate(argument.operands[0], frame), arguments);
    } else if (argument.form == Form::spread) {
      const List items = iterate(evaluate(argument.operands[0], frame));
      arguments.positional.insert(arguments.positional.end(), items.begin(), items.end());
    } else {
      arguments.positional.push_back(evaluate(argument, frame));
    }
    if (arguments.positional.size() + arguments.keywords.size() > kMaxArguments) {
      fail({"a call exceeds the limit of ", std::to_string(kMaxArguments), " arguments"});
    }
  }
  budget_.spend(arguments.positional.size());
  line_ = call.line;
  refuse_repeats(arguments);
  return arguments;
}

}  // namespace nextok::chat::jinja
