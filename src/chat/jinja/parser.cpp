#include <algorithm>

#include "base/utf8.h"
#include "chat/jinja/expression_parser.h"
#include "chat/jinja/syntax.h"
#include "nextok/error.h"

namespace nextok::chat::jinja {
namespace {

class Parser {
 public:
  Parser(std::string_view source, int& line) : in_(tokenize(source, line), line), line_(line) {}

  // Reads up to a tag that starts with one of `ends`, and stops before that word.
  Scope statements(std::initializer_list<std::string_view> ends) {
    const Level level = in_.nest();
    const int opened = line_;
    Scope scope;
    while (in_.peek().type != Lexeme::end) {
      const Token& token = in_.take();
      Statement statement{Action::print, token.line};
      if (token.type == Lexeme::text) {
        statement.expressions.push_back(in_.make(Form::literal, token.value));
      } else if (std::ranges::any_of(ends, [&](std::string_view end) {
                   return token.type == Lexeme::tag_start && in_.sees(end);
                 })) {
        return scope;
      } else {
        token.type == Lexeme::tag_start ? tag(statement) : add(statement, in_.expressions());
        close();
      }
      scope.body.push_back(std::move(statement));
    }
    if (ends.size() > 0) {
      line_ = opened;
      fail({"the block that starts here lacks its '", *(ends.end() - 1), "'"});
    }
    return scope;
  }

 private:
  static void add(Statement& statement, Expression expression) {
    statement.expressions.push_back(std::move(expression));
  }

  void close() { in_.expect(Lexeme::close, "the end of the tag"); }

  // Closes the tag, and reads a body and the word that ends it, which it returns.
  std::string_view body(Statement& statement, std::initializer_list<std::string_view> ends) {
    in_.accept(":");
    close();
    statement.scopes.push_back(statements(ends));
    return in_.take().word;
  }

  // A body that Jinja makes a function of, so that `break` cannot leave it.
  void function_body(Statement& statement, std::string_view end) {
    const int loops = std::exchange(loops_, 0);
    body(statement, {end});
    loops_ = loops;
  }

  void tag(Statement& statement) {
    const std::string& word = in_.expect(Lexeme::name, "the name of a tag").word;
    if (word == "if") {
      branch(statement);
    } else if (word == "for") {
      loop(statement);
    } else if (word == "set") {
      assignment(statement);
    } else if (word == "macro" || word == "call") {
      word == "macro" ? macro(statement) : call(statement);
    } else if (word == "filter") {
      statement.action = Action::capture;
      add(statement, filters(in_.filter(in_.make(Form::captured, {}))));
      body(statement, {"endfilter"});
    } else if (word == "with") {
      with(statement);
    } else if (word == "generation") {
      statement.action = Action::with;
      function_body(statement, "endgeneration");
    } else if (word == "break" || word == "continue") {
      statement.action = word == "break" ? Action::break_loop : Action::continue_loop;
      if (loops_ == 0) {
        fail({"'", word, "' is outside a loop"});
      }
    } else if (word.starts_with("end") || word == "else" || word == "elif") {
      fail({"unexpected '", word, "'"});
    } else {
      unsupported({"the tag '", word, "'"});
    }
  }

  void branch(Statement& statement) {
    statement.action = Action::branch;
    std::string_view end = "elif";
    while (end == "elif") {
      add(statement, in_.expressions(false));
      end = body(statement, {"elif", "else", "endif"});
    }
    if (end == "else") {
      body(statement, {"endif"});
    }
    statement.scopes.resize(statement.expressions.size() + 1);
  }

  void loop(Statement& statement) {
    statement.action = Action::loop;
    add(statement, in_.target(false));
    in_.expect("in");
    add(statement, in_.expressions(false));
    if (in_.accept("if")) {
      add(statement, in_.expression());
    }
    if (in_.sees("recursive")) {
      unsupported({"a 'recursive' loop"});
    }
    ++loops_;
    const std::string_view end = body(statement, {"else", "endfor"});
    --loops_;
    if (end == "else") {
      body(statement, {"endfor"});
    }
    statement.scopes.resize(3);
  }

  Expression filters(Expression subject) {
    while (in_.accept("|")) {
      subject = in_.filter(std::move(subject));
    }
    return subject;
  }

  void assignment(Statement& statement) {
    Expression target = in_.target(true);
    if (in_.accept("=")) {
      statement.action = Action::assign;
      add(statement, std::move(target));
      add(statement, in_.expressions());
    } else {
      statement.action = Action::capture;
      add(statement, filters(in_.make(Form::captured, {})));
      add(statement, std::move(target));
      body(statement, {"endset"});
    }
  }

  void with(Statement& statement) {
    statement.action = Action::with;
    while (in_.peek().type != Lexeme::close) {
      if (!statement.expressions.empty()) {
        in_.expect(",");
      }
      add(statement, in_.target(false));
      in_.expect("=");
      add(statement, in_.expression());
    }
    body(statement, {"endwith"});
  }

  void parameters(Statement& statement) {
    in_.expect("(");
    bool has_default = false;
    while (!in_.accept(")")) {
      if (statement.expressions.size() > 1) {
        in_.expect(",");
      }
      Expression parameter = in_.make(Form::keyword, in_.name());
      if (in_.accept("=")) {
        ExpressionParser::append(parameter, in_.expression());
        has_default = true;
      } else if (has_default) {
        fail({"a parameter with no default follows one that has one"});
      }
      add(statement, std::move(parameter));
    }
  }

  void macro(Statement& statement) {
    statement.action = Action::macro;
    add(statement, in_.make(Form::variable, in_.name()));
    parameters(statement);
    function_body(statement, "endmacro");
  }

  void call(Statement& statement) {
    statement.action = Action::call;
    statement.expressions.resize(1);
    if (in_.sees("(")) {
      parameters(statement);
    }
    statement.expressions[0] = in_.expression();
    if (statement.expressions[0].form != Form::call) {
      fail({"the tag 'call' needs a call"});
    }
    function_body(statement, "endcall");
  }

  ExpressionParser in_;
  int& line_;
  int loops_ = 0;
};

}  // namespace

Program compile(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    throw InputError("the chat template exceeds the limit of " + std::to_string(kMaxSourceBytes) +
                     " bytes");
  }
  if (!base::is_utf8(source)) {
    throw InputError("the chat template is not UTF-8");
  }
  int line = 1;
  try {
    Program program{Parser(source, line).statements({}), {}, {}};
    resolve_names(program, line);
    return program;
  } catch (const Failure& failure) {
    throw_at(line, failure);
  }
}

}  // namespace nextok::chat::jinja
