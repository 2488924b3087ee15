#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/jinja/lexer.h"
#include "chat/jinja/syntax.h"

namespace nextok::chat::jinja {

// A cursor over tokens, and the grammar of expressions. `line` is kept at the cursor's line, for
// errors.
class ExpressionParser {
 public:
  ExpressionParser(std::vector<Token> tokens, int& line)
      : tokens_(std::move(tokens)), line_(line) {}

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  const Token& take();
  [[nodiscard]] bool sees(std::string_view word, std::size_t ahead = 0) const;  // Name or symbol.
  bool accept(std::string_view word);
  void expect(std::string_view word);
  const Token& expect(Lexeme type, std::string_view what);
  Value name();

  [[nodiscard]] Level nest() { return {depth_, kMaxSourceNesting, "nesting"}; }

  template <class... Operands>
  [[nodiscard]] Expression make(Form form, Value value, Operands... operands) const {
    Expression made{form, line_, std::move(value)};
    (append(made, std::move(operands)), ...);
    return made;
  }
  static void append(Expression& parent, Expression operand);

  Expression expression();

  // Expressions with commas between them. In some tags an `if` does not start a conditional
  // expression.
  Expression expressions(bool allows_choice = true);

  // What `set`, `for` or `with` assigns to.
  Expression target(bool allows_attribute);

  Expression filter(Expression subject);

 private:
  using Rule = Expression (ExpressionParser::*)();
  using Symbols = std::initializer_list<std::pair<std::string_view, Operator>>;

  [[noreturn]] void unexpected(std::string_view wanted) const;
  Expression tuple_of(Rule item);
  Expression binary(Symbols symbols, Rule operand);
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression filtered();
  Expression signed_value();
  Expression primary();
  Expression named();
  Expression collection(Form form, std::string_view close);
  Expression postfix(Expression subject);
  Expression subscript(Expression subject);
  Expression with_arguments(Expression call);
  Expression argument();
  Expression test(Expression subject);

  std::vector<Token> tokens_;
  int& line_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace nextok::chat::jinja
