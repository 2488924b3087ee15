#include "chat/jinja/expression_parser.h"

#include <algorithm>
#include <optional>

namespace nextok::chat::jinja {
namespace {

void check_target(const Expression& target) {
  if (target.form == Form::tuple) {
    std::ranges::for_each(target.operands, check_target);
  } else if (target.form != Form::variable) {
    fail({"only a name can be assigned to"});
  }
}

}  // namespace

const Token& ExpressionParser::peek(std::size_t ahead) const {
  return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::take() {
  const Token& token = peek();
  line_ = token.line;
  ++at_;
  return token;
}

bool ExpressionParser::sees(std::string_view word, std::size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.type == Lexeme::name || token.type == Lexeme::symbol) && token.word == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!sees(word)) {
    return false;
  }
  take();
  return true;
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  line_ = peek().line;
  const std::string_view quote = sees(peek().word) ? "'" : "";
  fail({"expected ", wanted, ", found ", quote, peek().word, quote});
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) {
    unexpected(std::string("'").append(word).append("'"));
  }
}

const Token& ExpressionParser::expect(Lexeme type, std::string_view what) {
  if (peek().type != type) {
    unexpected(what);
  }
  return take();
}

Value ExpressionParser::name() {
  return string_value(expect(Lexeme::name, "a name").word, Mark::own);
}

void ExpressionParser::append(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kMaxExpressionHeight) {
    Level::too_deep(kMaxExpressionHeight, "an expression");
  }
  parent.operands.push_back(std::move(operand));
}

Expression ExpressionParser::expressions(bool allows_choice) {
  return tuple_of(allows_choice ? &ExpressionParser::expression : &ExpressionParser::disjunction);
}

Expression ExpressionParser::target(bool allows_attribute) {
  if (allows_attribute && sees(".", 1)) {
    Expression name_space = make(Form::variable, name());
    take();
    return make(Form::attribute, name(), std::move(name_space));
  }
  Expression names = tuple_of(&ExpressionParser::primary);
  check_target(names);
  return names;
}

Expression ExpressionParser::tuple_of(Rule item) {
  Expression first = (this->*item)();
  if (!sees(",")) {
    return first;
  }
  Expression tuple = make(Form::tuple, {}, std::move(first));
  while (accept(",") && peek().type != Lexeme::close && !sees(")")) {
    append(tuple, (this->*item)());
  }
  return tuple;
}

Expression ExpressionParser::expression() {
  const Level level = nest();
  Expression result = disjunction();
  while (accept("if")) {
    result = make(Form::conditional, {}, std::move(result), disjunction());
    if (accept("else")) {
      append(result, expression());
    }
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (accept("or")) {
    result = make(Form::logical_or, {}, std::move(result), conjunction());
  }
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (accept("and")) {
    result = make(Form::logical_and, {}, std::move(result), negation());
  }
  return result;
}

Expression ExpressionParser::negation() {
  if (!accept("not")) {
    return comparison();
  }
  const Level level = nest();
  return make(Form::logical_not, {}, negation());
}

Expression ExpressionParser::comparison() {
  const Symbols symbols = {{"==", Operator::equal},  {"!=", Operator::not_equal},
                           {"<", Operator::less},    {"<=", Operator::less_equal},
                           {">", Operator::greater}, {">=", Operator::greater_equal},
                           {"in", Operator::in}};
  const auto take_operator = [&]() -> std::optional<Operator> {
    if (sees("not") && sees("in", 1)) {
      take();
      take();
      return Operator::not_in;
    }
    const auto* found = std::ranges::find_if(symbols, [&](auto& s) { return accept(s.first); });
    return found == symbols.end() ? std::nullopt : std::optional(found->second);
  };
  Expression first = sum();
  std::optional<Operator> op = take_operator();
  if (!op) {
    return first;
  }
  Expression chain = make(Form::chain, {}, std::move(first));
  for (; op; op = take_operator()) {
    append(chain, make(Form::link, {}, sum()));
    chain.operands.back().op = *op;
  }
  return chain;
}

Expression ExpressionParser::binary(Symbols symbols, Rule operand) {
  Expression result = (this->*operand)();
  for (;;) {
    const auto* found = std::ranges::find_if(symbols, [&](auto& s) { return accept(s.first); });
    if (found == symbols.end()) {
      return result;
    }
    if (found->second == Operator::power && result.form == Form::minus) {
      unsupported({"a power of a negated value, whose sign Jinja leaves to its optimiser,"});
    }
    result = make(Form::binary, {}, std::move(result), (this->*operand)());
    result.op = found->second;
  }
}

Expression ExpressionParser::sum() {
  return binary({{"+", Operator::add}, {"-", Operator::subtract}},
                &ExpressionParser::concatenation);
}

Expression ExpressionParser::concatenation() {
  return binary({{"~", Operator::concatenate}}, &ExpressionParser::product);
}

Expression ExpressionParser::product() {
  return binary({{"*", Operator::multiply},
                 {"/", Operator::divide},
                 {"//", Operator::floor_divide},
                 {"%", Operator::modulo}},
                &ExpressionParser::power);
}

Expression ExpressionParser::power() {
  return binary({{"**", Operator::power}}, &ExpressionParser::filtered);
}

Expression ExpressionParser::filtered() {
  Expression result = signed_value();
  for (;;) {
    if (accept("|")) {
      result = filter(std::move(result));
    } else if (accept("is")) {
      result = test(std::move(result));
    } else if (sees("(")) {
      result = with_arguments(make(Form::call, {}, std::move(result)));
    } else {
      return result;
    }
  }
}

Expression ExpressionParser::signed_value() {
  if (!sees("-") && !sees("+")) {
    return postfix(primary());
  }
  const Level level = nest();
  const Form form = take().word == "-" ? Form::minus : Form::plus;
  return make(form, {}, signed_value());
}

Expression ExpressionParser::primary() {
  if (peek().type == Lexeme::name) {
    return named();
  }
  if (accept("(")) {
    Expression inner = sees(")") ? make(Form::tuple, {}) : expressions();
    expect(")");
    return inner;
  }
  if (accept("[")) {
    return collection(Form::list, "]");
  }
  if (accept("{")) {
    return collection(Form::dict, "}");
  }
  const Value literal = expect(Lexeme::literal, "an expression").value;
  if (!literal.is(Kind::string)) {
    return make(Form::literal, literal);
  }
  TextBuilder joined;
  joined.add(literal.text());
  while (peek().type == Lexeme::literal && peek().value.is(Kind::string)) {
    joined.add(take().value.text());
  }
  return make(Form::literal, Value(joined.take()));
}

Expression ExpressionParser::named() {
  if (accept("true") || accept("True")) {
    return make(Form::literal, Value::boolean(true, Mark::own));
  }
  if (accept("false") || accept("False")) {
    return make(Form::literal, Value::boolean(false, Mark::own));
  }
  if (accept("none") || accept("None")) {
    return make(Form::literal, Value::none(Mark::own));
  }
  return make(Form::variable, name());
}

Expression ExpressionParser::collection(Form form, std::string_view close) {
  Expression items = make(form, {});
  while (!accept(close)) {
    append(items, expression());
    if (form == Form::dict) {
      expect(":");
      append(items, expression());
    }
    if (!sees(close)) {
      expect(",");
    }
  }
  return items;
}

Expression ExpressionParser::postfix(Expression subject) {
  for (;;) {
    if (accept(".")) {
      subject = peek().value.is(Kind::integer) ? make(Form::item, {}, std::move(subject), primary())
                                               : make(Form::attribute, name(), std::move(subject));
    } else if (accept("[")) {
      subject = subscript(std::move(subject));
    } else if (sees("(")) {
      subject = with_arguments(make(Form::call, {}, std::move(subject)));
    } else {
      return subject;
    }
  }
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto bound = [&] {
    return sees(":") || sees("]") ? make(Form::literal, Value::none()) : expression();
  };
  Expression result = make(Form::item, {}, std::move(subject), sees(":") ? bound() : expression());
  if (accept(":")) {
    result.form = Form::slice;
    append(result, bound());
    append(result, accept(":") ? bound() : make(Form::literal, Value::none()));
  }
  if (sees(",")) {
    unsupported({"a subscript with commas"});
  }
  expect("]");
  return result;
}

Expression ExpressionParser::argument() {
  if (sees("*") || sees("**")) {
    const Form form = take().word == "*" ? Form::spread : Form::spread_dict;
    return make(form, {}, expression());
  }
  if (peek().type != Lexeme::name || !sees("=", 1)) {
    return expression();
  }
  const Value keyword = name();
  take();
  return make(Form::keyword, keyword, expression());
}

Expression ExpressionParser::with_arguments(Expression call) {
  expect("(");
  bool has_keyword = false;
  while (!accept(")")) {
    append(call, argument());
    const Form form = call.operands.back().form;
    if (form == Form::keyword || form == Form::spread_dict) {
      has_keyword = true;
    } else if (has_keyword && form != Form::spread) {
      fail({"a positional argument follows a named one"});
    }
    if (!sees(")")) {
      expect(",");
    }
  }
  return call;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression call = make(Form::filter, name(), std::move(subject));
  call.builtin = find_filter(call.value.view());
  return sees("(") ? with_arguments(std::move(call)) : std::move(call);
}

Expression ExpressionParser::test(Expression subject) {
  const bool is_negated = accept("not");
  Expression call = make(Form::test, name(), std::move(subject));
  call.builtin = find_test(call.value.view());
  const bool sees_value =
      peek().type == Lexeme::name || peek().type == Lexeme::literal || sees("[") || sees("{");
  if (sees("(")) {
    call = with_arguments(std::move(call));
  } else if (sees_value && !sees("else") && !sees("or") && !sees("and")) {
    append(call, postfix(primary()));
  }
  return is_negated ? make(Form::logical_not, {}, std::move(call)) : std::move(call);
}

}  // namespace nextok::chat::jinja
