#include <algorithm>

#include "chat/jinja/access.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/interpreter.h"
#include "chat/jinja/print.h"

namespace nextok::chat::jinja {
namespace {

// Jinja joins the output of these blocks as it is, without making a string of it.
void add_block_output(const Value& value, TextBuilder& out) {
  if (!value.is(Kind::string)) {
    fail({"a block gave ", value.type_name(), ", not a string"});
  }
  out.add(value.text());
}

// Puts a call's arguments in the slots of a macro's frame, and returns which parameters got one.
std::vector<bool> fill_parameters(const Statement& macro, const Arguments& arguments,
                                  std::vector<Value>& values) {
  const std::span slots = std::span(macro.scopes[0].slots).first(macro.parameter_slots);
  const std::size_t count = macro.expressions.size() - 1;
  const auto find = [&](std::string_view name, std::size_t from) -> std::size_t {
    spend(slots.size());
    const auto has_name = [&](const Slot& slot) { return slot.name.view() == name; };
    return std::ranges::find_if(slots.subspan(from), has_name) - slots.begin();
  };
  std::vector<bool> is_filled(slots.size());
  const std::size_t positional = std::min(count, arguments.positional.size());
  std::copy_n(arguments.positional.begin(), positional, values.begin());
  std::fill_n(is_filled.begin(), positional, true);

  if (const std::size_t at = find(kExtraArguments, count); at < slots.size()) {
    values[at] = arguments.as_tuple(positional);
  } else if (positional < arguments.positional.size()) {
    fail({"'", arguments.callee, "' got too many arguments"});
  }

  const std::size_t extra_at = find(kExtraKeywords, count);
  auto extra = extra_at < slots.size() ? std::make_shared<Dict>() : nullptr;
  for (const auto& [name, value] : arguments.keywords) {
    const std::size_t at = find(name.view(), positional);
    if (at < count || (at < slots.size() && name.view() == kCaller)) {
      values[at] = value;
      is_filled[at] = true;
    } else if (extra) {
      extra->set(name, value);
    } else {
      fail({"'", arguments.callee, "' got the unexpected argument '", name.view(), "'"});
    }
  }
  if (extra) {
    values[extra_at] = Value(extra);
  }
  return is_filled;
}

}  // namespace

Text Interpreter::run(const Program& program) {
  Frame frame;
  enter(frame, program.top, nullptr);
  TextBuilder out;
  execute(program.top.body, frame, out);
  return out.take();
}

void Interpreter::enter(Frame& frame, const Scope& scope, Frame* outer) {
  budget_.spend(1 + scope.slots.size());
  if (frame.slots.size() != scope.slots.size()) {
    frame.allocation.grow(scope.slots.size() * sizeof(Value));
    frame.slots.resize(scope.slots.size());
  }
  frame.outer = outer;
  for (std::size_t i = 0; i < scope.slots.size(); ++i) {
    const Slot& slot = scope.slots[i];
    if (slot.start == Slot::Start::undefined) {
      frame.slots[i] = Value::undefined(slot.name);
    } else {
      frame.slots[i] =
          slot.start == Slot::Start::global ? globals_[slot.from.index] : frame.at(slot.from);
    }
  }
}

Interpreter::Flow Interpreter::execute(const std::vector<Statement>& body, Frame& frame,
                                       TextBuilder& out) {
  const Level level = deeper();
  for (const Statement& statement : body) {
    line_ = statement.line;
    if (const Flow flow = execute(statement, frame, out); flow != Flow::normal) {
      return flow;
    }
  }
  return Flow::normal;
}

Interpreter::Flow Interpreter::execute(const Statement& statement, Frame& frame, TextBuilder& out) {
  const std::vector<Expression>& parts = statement.expressions;
  switch (statement.action) {
    case Action::print:
      out.add(to_text(evaluate(parts[0], frame)));
      break;
    case Action::branch: {
      std::size_t arm = 0;
      while (arm < parts.size() && !is_true(evaluate(parts[arm], frame))) {
        ++arm;
      }
      return execute(statement.scopes[arm].body, frame, out);
    }
    case Action::loop:
      return loop(statement, frame, out);
    case Action::assign:
      assign(parts[0], evaluate(parts[1], frame), frame);
      break;
    case Action::capture:
      return capture(statement, frame, out);
    case Action::with:
      return with(statement, frame, out);
    case Action::macro:
      assign(parts[0], define(statement, frame), frame);
      break;
    case Action::call: {
      const Value caller = define(statement, frame);
      add_block_output(invoke(parts[0], frame, &caller), out);
      break;
    }
    case Action::break_loop:
      return Flow::break_loop;
    case Action::continue_loop:
      return Flow::continue_loop;
  }
  return Flow::normal;
}

Interpreter::Flow Interpreter::capture(const Statement& statement, Frame& frame, TextBuilder& out) {
  Frame inner;
  enter(inner, statement.scopes[0], &frame);
  TextBuilder text;
  if (const Flow flow = execute(statement.scopes[0].body, inner, text); flow != Flow::normal) {
    return flow;
  }
  inner.captured = Value(text.take());
  const Value value = evaluate(statement.expressions[0], inner);
  if (statement.expressions.size() == 1) {
    add_block_output(value, out);
  } else if (value.depth() > kMaxValueDepth) {  // It could point into `inner`.
    unsupported({"a block of 'set' that gives a namespace, a loop or a function"});
  } else {
    assign(statement.expressions[1], value, frame);
  }
  return Flow::normal;
}

Interpreter::Flow Interpreter::with(const Statement& statement, Frame& frame, TextBuilder& out) {
  Frame inner;
  enter(inner, statement.scopes[0], &frame);
  for (std::size_t i = 0; i < statement.expressions.size(); i += 2) {
    assign(statement.expressions[i], evaluate(statement.expressions[i + 1], frame), inner);
  }
  return execute(statement.scopes[0].body, inner, out);
}

void Interpreter::assign(const Expression& target, Value value, Frame& frame) {
  budget_.spend(1);
  if (target.form == Form::variable) {
    frame.at(target.place) = std::move(value);
  } else if (target.form == Form::attribute) {
    const Value& owner = frame.at(target.operands[0].place);
    if (!owner.is(Kind::name_space)) {
      fail({"cannot set an attribute of ", owner.type_name(), ", only of a namespace"});
    }
    set_in_namespace(owner.dict(), target.value, std::move(value));
  } else {
    const List items = iterate(value);
    if (items.size() != target.operands.size()) {
      fail({"cannot unpack ", std::to_string(items.size()), " values into ",
            std::to_string(target.operands.size()), " names"});
    }
    for (std::size_t i = 0; i < items.size(); ++i) {
      assign(target.operands[i], items[i], frame);
    }
  }
}

Value Interpreter::define(const Statement& macro, Frame& frame) {
  return Value::function(
      [this, &macro, &frame](const Arguments& given) { return expand(macro, frame, given); });
}

Value Interpreter::expand(const Statement& macro, Frame& home, const Arguments& arguments) {
  const int line = line_;
  Frame frame;
  enter(frame, macro.scopes[0], &home);
  const std::vector<bool> is_filled = fill_parameters(macro, arguments, frame.slots);
  for (std::size_t i = 0; i + 1 < macro.expressions.size(); ++i) {
    const std::vector<Expression>& fallback = macro.expressions[i + 1].operands;
    if (!is_filled[i] && !fallback.empty()) {
      frame.slots[i] = evaluate(fallback[0], frame);
    }
  }
  TextBuilder out;
  execute(macro.scopes[0].body, frame, out);
  line_ = line;
  return Value(out.take());
}

}  // namespace nextok::chat::jinja
