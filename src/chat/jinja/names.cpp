#include <algorithm>
#include <map>
#include <optional>
#include <span>

#include "chat/jinja/syntax.h"

// Jinja settles scope before it runs. A name that a scope assigns anywhere is that scope's own
// throughout, and starts as a copy of the outer one. So a scope is read twice: once for the names
// that it has, and once to bind their uses and to enter the scopes inside.
namespace nextok::chat::jinja {
namespace {

bool mentions(const Expression& expression, std::string_view name) {
  return (expression.form == Form::variable && expression.value.view() == name) ||
         std::ranges::any_of(expression.operands, [&](auto& e) { return mentions(e, name); });
}

bool mentions(const Scope& scope, std::string_view name) {
  return std::ranges::any_of(scope.body, [&](const Statement& statement) {
    return std::ranges::any_of(statement.expressions, [&](auto& e) { return mentions(e, name); }) ||
           std::ranges::any_of(statement.scopes, [&](auto& s) { return mentions(s, name); });
  });
}

struct Shared {
  Program& program;
  int& line;
  std::map<std::string_view, std::size_t> globals = {};
};

class Names {
 public:
  Names(Scope& scope, Names* outer, Shared& shared)
      : scope_(scope),
        outer_(outer),
        shared_(shared),
        in_loop_(outer != nullptr && outer->in_loop_) {}

  void resolve() {
    declare(scope_.body, false);
    bind(scope_.body, false);
  }

 private:
  using Start = Slot::Start;

  [[nodiscard]] std::optional<Place> find(std::string_view name) const {
    int hops = 0;
    for (const Names* names = this; names; names = names->outer_, ++hops) {
      if (const auto found = names->indices_.find(name); found != names->indices_.end()) {
        return Place{hops, found->second};
      }
    }
    return std::nullopt;
  }

  void add(const Value& name, Start start, Place from = {}) {
    if (start == Start::global) {
      from.index = shared_.globals.emplace(name.view(), shared_.globals.size()).first->second;
      if (from.index == shared_.program.globals.size()) {
        shared_.program.globals.push_back(name);
        shared_.program.is_read.push_back(false);
      }
    }
    if (indices_.emplace(name.view(), scope_.slots.size()).second) {
      scope_.slots.push_back({name, start, from});
    }
  }

  void note_reads(const Expression& expression) {
    if (expression.form == Form::variable && !find(expression.value.view())) {
      add(expression.value, Start::global);
    }
    for (const Expression& operand : expression.operands) {
      note_reads(operand);
    }
  }

  // A name that is first assigned under a condition starts with the global's value. Any other hides
  // the global.
  void note_writes(const Expression& target, bool is_conditional) {
    if (target.form == Form::attribute) {
      note_reads(target);
    } else if (target.form == Form::tuple) {
      for (const Expression& part : target.operands) {
        note_writes(part, is_conditional);
      }
    } else if (const std::optional<Place> place = find(target.value.view())) {
      refuse_loop(target);
      add(target.value, Start::outer, *place);
    } else {
      add(target.value, is_conditional ? Start::global : Start::undefined);
    }
  }

  void refuse_loop(const Expression& target) {
    if (in_loop_ && target.form == Form::variable && target.value.view() == "loop") {
      shared_.line = target.line;
      fail({"'loop' cannot be assigned to inside a loop"});
    }
  }

  void add_parameters(Expression& target) {
    if (target.form == Form::variable) {
      refuse_loop(target);
      add(target.value, Start::undefined);
      target.place = *find(target.value.view());
    }
    for (Expression& part : target.operands) {
      add_parameters(part);
    }
  }

  void declare(const std::vector<Statement>& body, bool is_conditional) {
    for (const Statement& statement : body) {
      declare(statement, is_conditional);
    }
  }

  void declare(const Statement& statement, bool is_conditional) {
    const std::vector<Expression>& parts = statement.expressions;
    switch (statement.action) {
      case Action::branch:
        for (std::size_t i = 0; i < parts.size(); ++i) {
          note_reads(parts[i]);
          declare(statement.scopes[i].body, true);
        }
        declare(statement.scopes.back().body, true);
        break;
      case Action::assign:
        note_reads(parts[1]);
        [[fallthrough]];
      case Action::macro:
        note_writes(parts[0], is_conditional);
        break;
      case Action::capture:
        parts.size() > 1 ? note_writes(parts[1], is_conditional) : note_reads(parts[0]);
        break;
      case Action::loop:
      case Action::with:
        for (std::size_t i = 1; i < parts.size(); i += 2) {
          note_reads(parts[i]);
        }
        break;
      case Action::print:
      case Action::call:
        note_reads(parts[0]);
        break;
      default:
        break;
    }
  }

  void mark_read(Place place) {
    const Names* names = this;
    for (int i = 0; i < place.hops; ++i) {
      names = names->outer_;
    }
    const Slot& slot = names->scope_.slots[place.index];
    if (slot.start == Start::global) {
      shared_.program.is_read[slot.from.index] = true;
    } else if (slot.start == Start::outer) {
      mark_read({place.hops + slot.from.hops, slot.from.index});
    }
  }

  // Under a condition, a filter or a test that is missing is an error only if it is reached.
  void bind(Expression& expression, bool is_conditional) {
    shared_.line = expression.line;
    if (expression.form == Form::variable) {
      if (expression.value.view() == "self") {
        unsupported({"the variable 'self'"});
      }
      expression.place = *find(expression.value.view());
      mark_read(expression.place);
    } else if ((expression.form == Form::filter || expression.form == Form::test) &&
               expression.builtin == nullptr && !is_conditional) {
      refuse_builtin(expression);
    }
    for (Expression& operand : expression.operands) {
      bind(operand, is_conditional || expression.form == Form::conditional);
    }
  }

  void bind_target(Expression& target) {
    if (target.form == Form::variable) {
      target.place = *find(target.value.view());
    }
    for (Expression& part : target.operands) {
      bind_target(part);
    }
  }

  void bind(std::vector<Statement>& body, bool is_conditional) {
    for (Statement& statement : body) {
      bind(statement, is_conditional);
    }
  }

  void bind(Statement& statement, bool is_conditional) {
    std::vector<Expression>& parts = statement.expressions;
    switch (statement.action) {
      case Action::print:
        bind(parts[0], is_conditional);
        break;
      case Action::assign:
        bind_target(parts[0]);
        bind(parts[1], is_conditional);
        break;
      case Action::branch:
        std::ranges::for_each(parts, [&](Expression& condition) { bind(condition, true); });
        std::ranges::for_each(statement.scopes, [&](Scope& arm) { bind(arm.body, true); });
        break;
      case Action::loop:
        bind(parts[1], is_conditional);
        enter_loop(statement);
        break;
      case Action::capture:
        enter_capture(statement);
        break;
      case Action::with:
        enter_with(statement, is_conditional);
        break;
      case Action::macro:
      case Action::call:
        statement.action == Action::macro ? bind_target(parts[0]) : bind(parts[0], is_conditional);
        enter_macro(statement);
        break;
      default:
        break;
    }
  }

  // The body and the condition have `loop` and the targets in the same slots, but only the body may
  // see its `loop`.
  void enter_loop(Statement& loop) {
    if (loop.expressions.size() > 2) {
      Names test(loop.scopes[2], this, shared_);
      test.add(Value(Text()), Start::undefined);
      test.add_parameters(loop.expressions[0]);
      test.note_reads(loop.expressions[2]);
      test.bind(loop.expressions[2], false);
    }
    Names body(loop.scopes[0], this, shared_);
    body.in_loop_ = true;
    body.add(string_value("loop", Mark::own), Start::undefined);
    body.add_parameters(loop.expressions[0]);
    body.resolve();
    Names(loop.scopes[1], this, shared_).resolve();
  }

  void enter_capture(Statement& capture) {
    Names inner(capture.scopes[0], this, shared_);
    inner.declare(capture.scopes[0].body, false);
    inner.note_reads(capture.expressions[0]);
    inner.bind(capture.scopes[0].body, false);
    inner.bind(capture.expressions[0], false);
    if (capture.expressions.size() > 1) {
      bind_target(capture.expressions[1]);
    }
  }

  void enter_with(Statement& with, bool is_conditional) {
    Names inner(with.scopes[0], this, shared_);
    for (std::size_t i = 0; i < with.expressions.size(); i += 2) {
      inner.add_parameters(with.expressions[i]);
      bind(with.expressions[i + 1], is_conditional);
    }
    inner.resolve();
  }

  void enter_macro(Statement& macro) {
    Scope& scope = macro.scopes[0];
    Names inner(scope, this, shared_);
    const std::span parameters = std::span(macro.expressions).subspan(1);
    for (const Expression& parameter : parameters) {
      if (inner.indices_.contains(parameter.value.view())) {
        shared_.line = parameter.line;
        fail({"the parameter '", parameter.value.view(), "' is repeated"});
      }
      inner.add(parameter.value, Start::undefined);
    }
    for (const std::string_view special : {kCaller, kExtraKeywords, kExtraArguments}) {
      if (mentions(scope, special)) {
        inner.add(string_value(special, Mark::own), Start::undefined);
      }
    }
    macro.parameter_slots = scope.slots.size();
    std::ranges::for_each(parameters, [&](const Expression& p) { inner.note_reads(p); });
    inner.resolve();
    std::ranges::for_each(parameters, [&](Expression& p) { inner.bind(p, false); });
  }

  Scope& scope_;
  Names* outer_;
  Shared& shared_;
  bool in_loop_;
  std::map<std::string_view, std::size_t> indices_;
};

}  // namespace

void refuse_builtin(const Expression& call) {
  unsupported({call.form == Form::filter ? "the filter '" : "the test '", call.value.view(), "'"});
}

void resolve_names(Program& program, int& line) {
  Shared shared{program, line};
  Names(program.top, nullptr, shared).resolve();
}

}  // namespace nextok::chat::jinja
