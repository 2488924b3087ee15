#include <limits>
#include <optional>

#include "chat/jinja/access.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/interpreter.h"

namespace nextok::chat::jinja {

// The state behind `loop`. As in Jinja, a loop's condition is tested on an item only once the loop
// or its body needs to know, so the condition sees what the body has put in a namespace.
class Interpreter::Loop {
 public:
  Loop(Interpreter& interpreter, const Statement& statement, Frame& frame, List source)
      : interpreter_(interpreter),
        statement_(statement),
        frame_(frame),
        source_(std::move(source)) {
    if (statement.expressions.size() == 2) {
      items_ = source_;
      tested_ = source_.size();
    }
  }

  Flow run(TextBuilder& out) {
    const Value self =
        Value::loop([this](const Value& name) { return attribute(name); }, source_.depth());
    Frame inner;
    bool has_finished_one = false;
    for (; has(index_); ++index_) {
      interpreter_.enter(inner, statement_.scopes[0], &frame_);
      inner.slots[0] = self;
      interpreter_.assign(statement_.expressions[0], items_[index_], inner);
      const Flow flow = interpreter_.execute(statement_.scopes[0].body, inner, out);
      if (flow == Flow::break_loop) {
        break;
      }
      has_finished_one = has_finished_one || flow == Flow::normal;
    }
    if (has_finished_one) {  // Jinja runs `else` unless some pass reached the end of the body.
      return Flow::normal;
    }
    interpreter_.enter(inner, statement_.scopes[1], &frame_);
    return interpreter_.execute(statement_.scopes[1].body, inner, out);
  }

 private:
  bool has(std::size_t index) {
    while (items_.size() <= index && tested_ < source_.size()) {
      const Value item = source_[tested_++];
      Frame test;
      interpreter_.enter(test, statement_.scopes[2], &frame_);
      interpreter_.assign(statement_.expressions[0], item, test);
      if (is_true(interpreter_.evaluate(statement_.expressions[2], test))) {
        items_.push_back(rebuilt(statement_.expressions[0], test));
      }
    }
    return index < items_.size();
  }

  // Jinja's filtered loop goes over tuples of the targets, whatever was unpacked into them.
  static Value rebuilt(const Expression& target, Frame& frame) {
    if (target.form == Form::variable) {
      return frame.at(target.place);
    }
    List parts;
    for (const Expression& part : target.operands) {
      parts.push_back(rebuilt(part, frame));
    }
    return Value(parts, Kind::tuple);
  }

  std::size_t length() {
    has(std::numeric_limits<std::size_t>::max());
    return items_.size();
  }

  std::optional<std::size_t> counter(std::string_view name) {
    const std::size_t base = name.ends_with('0') ? 0 : 1;
    if (name == "index" || name == "index0") {
      return index_ + base;
    }
    if (name == "revindex" || name == "revindex0") {
      return length() - index_ - 1 + base;
    }
    if (name == "depth" || name == "depth0") {
      return base;
    }
    return name == "length" ? std::optional(length()) : std::nullopt;
  }

  Value attribute(const Value& name) {
    const std::string word(name.view().substr(0, 16));  // The condition may move the name's bytes.
    if (const std::optional<std::size_t> number = counter(word)) {
      return Value::integer(*number, Mark::own);
    }
    if (word == "first" || word == "last") {
      return Value::boolean(word == "first" ? index_ == 0 : !has(index_ + 1));
    }
    if (word == "previtem" && index_ > 0) {
      return items_[index_ - 1];
    }
    if (word == "nextitem" && has(index_ + 1)) {
      return items_[index_ + 1];
    }
    if (word == "cycle") {
      return Value::function([this](const Arguments& arguments) { return cycle(arguments); });
    }
    if (word == "changed") {
      return Value::function([this](const Arguments& arguments) { return changed(arguments); });
    }
    return Value::undefined(name);
  }

  [[nodiscard]] Value cycle(const Arguments& arguments) const {
    if (arguments.positional.empty() || !arguments.keywords.empty()) {
      fail({"'cycle' needs positional arguments"});
    }
    return arguments.positional[index_ % arguments.positional.size()];
  }

  Value changed(const Arguments& arguments) {
    if (!arguments.keywords.empty()) {
      fail({"'changed' needs positional arguments"});
    }
    const Value now = arguments.as_tuple();
    return Value::boolean(!equal(std::exchange(last_seen_, now), now));
  }

  Interpreter& interpreter_;
  const Statement& statement_;
  Frame& frame_;
  List source_;
  List items_;
  std::size_t tested_ = 0;
  std::size_t index_ = 0;
  Value last_seen_;
};

Interpreter::Flow Interpreter::loop(const Statement& statement, Frame& frame, TextBuilder& out) {
  return Loop(*this, statement, frame, iterate(evaluate(statement.expressions[1], frame))).run(out);
}

}  // namespace nextok::chat::jinja
