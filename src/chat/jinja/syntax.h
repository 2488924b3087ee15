#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "chat/jinja/arguments.h"
#include "chat/jinja/operators.h"
#include "chat/jinja/value.h"

namespace nextok::chat::jinja {

// Each comment lists the form's operands. Expression::value holds a literal, or the name of a
// variable, attribute, filter, test or keyword.
enum class Form {
  literal,
  variable,
  list,         // items...
  tuple,        // items...
  dict,         // key, value, key, value...
  attribute,    // subject
  item,         // subject, key
  slice,        // subject, start, stop, step
  call,         // function, arguments...
  filter,       // subject, arguments...
  test,         // subject, arguments...
  keyword,      // value: an argument with a name
  spread,       // value: *arguments
  spread_dict,  // value: **arguments
  minus,        // value
  plus,         // value
  logical_not,  // value
  logical_and,  // a, b
  logical_or,   // a, b
  binary,       // a, b
  chain,        // a, links...: a < b <= c
  link,         // b
  conditional,  // value, condition[, otherwise]
  captured,     // The text of the block that a filter is applied to.
};

// Where a variable lives: in slot `index` of the scope that is `hops` levels out.
struct Place {
  int hops = 0;
  std::size_t index = 0;
};

struct Expression {
  Form form = Form::literal;
  int line = 0;
  Value value = {};
  std::vector<Expression> operands = {};
  Operator op = Operator::add;
  Builtin builtin = nullptr;
  Place place = {};
  int height = 1;
};

// How a variable starts when its scope is entered.
struct Slot {
  enum class Start { undefined, global, outer };

  Value name;
  Start start = Start::undefined;
  Place from = {};  // In an outer scope, or (the index) among the globals.
};

struct Statement;

// Statements with variables of their own. The parameters take the first slots.
struct Scope {
  std::vector<Statement> body;
  std::vector<Slot> slots;
};

// Each comment lists the action's expressions and, after the semicolon, its scopes.
enum class Action {
  print,    // value
  branch,   // conditions...; one more body than those, with no slots of their own
  loop,     // target, items[, condition]; body, else, the condition's
  assign,   // target, value
  capture,  // filters[, target]; body: a block of `set` or `filter`
  with,     // target, value, target, value...; body
  macro,    // target, parameters...; body
  call,     // call, parameters...; body
  break_loop,
  continue_loop,
};

struct Statement {
  Action action = Action::print;
  int line = 0;
  std::vector<Expression> expressions = {};
  std::vector<Scope> scopes = {};
  std::size_t parameter_slots = 0;  // Of a macro: how many a call fills.
};

// A macro's parameter is a `keyword`, with its default as an operand if it has one. Those of these
// that its body reads take the slots after the parameters.
inline constexpr std::string_view kCaller = "caller";
inline constexpr std::string_view kExtraKeywords = "kwargs";
inline constexpr std::string_view kExtraArguments = "varargs";

struct Program {
  Scope top;
  std::vector<Value> globals;  // The names that may be looked up among the caller's variables.
  std::vector<bool> is_read;   // For each of those.
};

// Throws InputError.
Program compile(std::string_view source);

// For a filter or a test that this engine lacks.
[[noreturn]] void refuse_builtin(const Expression& call);

// Gives each variable its place, by Jinja's rules of scope. `line` is kept at the current line, for
// errors.
void resolve_names(Program& program, int& line);

}  // namespace nextok::chat::jinja
