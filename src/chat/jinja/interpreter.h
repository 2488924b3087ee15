#pragma once

#include <optional>
#include <vector>

#include "chat/jinja/syntax.h"

namespace nextok::chat::jinja {

// One rendering of a program.
class Interpreter {
 public:
  // `globals` has a value for each of Program::globals. `line` is kept at the current line, for
  // errors.
  Interpreter(std::vector<Value> globals, Budget& budget, int& line)
      : globals_(std::move(globals)), budget_(budget), line_(line) {}

  Text run(const Program& program);

 private:
  // The variables of a scope while it runs.
  struct Frame {
    Frame* outer = nullptr;
    std::vector<Value> slots;
    Value captured;
    Allocation allocation;

    Value& at(Place place) {
      Frame* frame = this;
      for (int i = 0; i < place.hops; ++i) {
        frame = frame->outer;
      }
      return frame->slots[place.index];
    }
  };
  enum class Flow { normal, break_loop, continue_loop };
  class Loop;

  // expressions.cpp
  Value evaluate(const Expression& expression, Frame& frame);
  Value collect(const Expression& expression, Frame& frame);
  Value look_into(const Expression& expression, Frame& frame);
  Value combine(const Expression& expression, Frame& frame);
  Value decide(const Expression& expression, Frame& frame);
  Value compare(const Expression& chain, Frame& frame);
  Value apply(const Expression& call, Frame& frame);
  Value invoke(const Expression& call, Frame& frame, const Value* caller = nullptr);
  std::optional<Value> change_list(const Expression& method, const Arguments& arguments,
                                   Frame& frame);
  Arguments arguments_of(const Expression& call, Frame& frame);

  // statements.cpp
  void enter(Frame& frame, const Scope& scope, Frame* outer);
  Flow execute(const std::vector<Statement>& body, Frame& frame, TextBuilder& out);
  Flow execute(const Statement& statement, Frame& frame, TextBuilder& out);
  Flow capture(const Statement& statement, Frame& frame, TextBuilder& out);
  Flow with(const Statement& statement, Frame& frame, TextBuilder& out);
  void assign(const Expression& target, Value value, Frame& frame);
  Value define(const Statement& macro, Frame& frame);
  Value expand(const Statement& macro, Frame& home, const Arguments& arguments);

  // loops.cpp
  Flow loop(const Statement& statement, Frame& frame, TextBuilder& out);

  Level deeper() { return {depth_, kMaxRunDepth, "recursion"}; }

  std::vector<Value> globals_;
  Budget& budget_;
  int& line_;
  int depth_ = 0;
};

}  // namespace nextok::chat::jinja
