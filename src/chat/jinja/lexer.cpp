#include "chat/jinja/lexer.h"

#include <algorithm>

#include "base/utf8.h"
#include "chat/jinja/numbers.h"
#include "chat/jinja/unicode.h"

namespace nextok::chat::jinja {
namespace {

struct Literal {
  Value value;
  std::size_t size;  // In the source.
};

constexpr std::string_view kDigits = "0123456789abcdefABCDEF";

bool is_any(std::string_view source, std::size_t at, std::string_view bytes) {
  return at < source.size() && bytes.find(source[at]) != kNowhere;
}

// The end of the digits from `at` on, with single underscores between them.
std::size_t skip_digits(std::string_view source, std::size_t at, int base = 10) {
  const std::string_view digits = base == 16 ? kDigits : kDigits.substr(0, base);
  while (is_any(source, at, digits)) {
    at += is_any(source, at + 1, "_") && is_any(source, at + 2, digits) ? 2 : 1;
  }
  return at;
}

char32_t read_code(std::string_view& rest, std::size_t size, int base) {
  if (rest.size() < size || rest.substr(0, size).find_first_not_of(kDigits) != kNowhere) {
    fail({"an escape in a string lacks digits"});
  }
  const Integer code = *parse_integer(rest.substr(0, size), base);
  if (!base::is_scalar_value(static_cast<char32_t>(code))) {
    unsupported({"an escape of a surrogate or beyond U+10FFFF"});
  }
  rest.remove_prefix(size);
  return static_cast<char32_t>(code);
}

// `rest` follows a backslash.
void read_escape(std::string_view& rest, std::string& out) {
  const char letter = rest[0];
  if (const std::size_t at = std::string_view("\\'\"abfnrtv").find(letter); at != kNowhere) {
    out += "\\'\"\a\b\f\n\r\t\v"[at];
    rest.remove_prefix(1);
  } else if (const std::size_t size = std::string_view("xuU").find(letter); size != kNowhere) {
    rest.remove_prefix(1);
    base::append_utf8(out, read_code(rest, 2U << size, 16));
  } else if (letter >= '0' && letter <= '7') {
    const std::size_t digits = rest.substr(0, 3).find_first_not_of("01234567");
    base::append_utf8(out, read_code(rest, std::min<std::size_t>(digits, 3), 8));
  } else if (letter == '\n') {
    rest.remove_prefix(1);
  } else if (letter == 'N' || static_cast<unsigned char>(letter) >= 0x80) {
    unsupported({"a backslash before 'N', or before a character that is not ASCII,"});
  } else {
    out += '\\';
  }
}

// This and read_string() read the literal that the source starts with. `a.0.1` holds no float.
Literal read_number(std::string_view source, bool may_be_float) {
  if (source[0] == '0' && is_any(source, 1, "bBoOxX")) {
    const int base = is_any(source, 1, "bB") ? 2 : 8 * (is_any(source, 1, "oO") ? 1 : 2);
    const std::size_t start = is_any(source, 2, "_") ? 3 : 2;
    if (const std::size_t end = skip_digits(source, start, base); end > start) {
      const Integer number = *parse_integer(source.substr(start, end - start), base);
      return {Value::integer(number, Mark::own), end};
    }
  }
  const std::size_t whole_end = skip_digits(source, 0);
  std::size_t end = whole_end;
  const auto extend = [&](std::size_t from) {
    end = skip_digits(source, from) > from ? skip_digits(source, from) : end;
  };
  if (is_any(source, end, ".")) {
    extend(end + 1);
  }
  if (is_any(source, end, "eE")) {
    extend(end + (is_any(source, end + 1, "+-") ? 2 : 1));
  }
  if (may_be_float && end > whole_end) {
    return {Value::real(*parse_real(source.substr(0, end)), Mark::own), end};
  }
  const Integer number = *parse_integer(source.substr(0, whole_end), 10);
  if (source[0] == '0' && number != 0) {
    fail({"an integer starts with 0"});
  }
  return {Value::integer(number, Mark::own), whole_end};
}

Literal read_string(std::string_view source) {
  std::string text;
  std::string_view rest = source.substr(1);
  while (!rest.starts_with(source[0])) {
    if (rest.size() < 2) {
      fail({"a string is not closed"});
    }
    const char byte = rest[0];
    rest.remove_prefix(1);
    if (byte == '\\') {
      read_escape(rest, text);
    } else {
      text += byte;
    }
  }
  return {string_value(text, Mark::own), source.size() - rest.size() + 1};
}

// Every line break becomes "\n", and one at the very end is removed.
std::string normalized(std::string_view source) {
  std::string text;
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) {
      text += source[i] == '\r' ? '\n' : source[i];
    }
  }
  if (text.ends_with('\n')) {
    text.pop_back();
  }
  return text;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), line_(line) {}

  std::vector<Token> run() {
    for (std::size_t open = 0; (open = find_opening()) != kNowhere;) {
      const char kind = source_[open + 1];
      const std::size_t raw = kind == '%' ? after_keyword(open, "raw") : kNowhere;
      take_text_before(open);
      if (kind == '#') {
        skip_comment();
      } else if (raw != kNowhere && (has(raw, "%}") || has(raw, "-%}"))) {
        take_raw(raw);
      } else {
        take_tag(kind == '%');
      }
    }
    add_text(source_.substr(at_));
    add(Lexeme::end, "the end of the template");
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] bool has(std::size_t at, std::string_view text) const {
    return source_.substr(at).starts_with(text);
  }

  void move_to(std::size_t at) {
    line_ += static_cast<int>(std::ranges::count(source_.substr(at_, at - at_), '\n'));
    at_ = at;
  }

  void add(Lexeme type, std::string_view word, Value value = {}) {
    tokens_.push_back({type, line_, std::string(word), std::move(value)});
  }

  void add_text(std::string_view text) {
    if (!text.empty()) {
      add(Lexeme::text, "text", string_value(text, Mark::own));
    }
  }

  [[nodiscard]] std::size_t find_opening() const {
    std::size_t at = source_.find('{', at_);
    while (at != kNowhere && !has(at, "{{") && !has(at, "{%") && !has(at, "{#")) {
      at = source_.find('{', at + 1);
    }
    return at;
  }

  [[nodiscard]] std::size_t after_opening(std::size_t open) const {
    return open + (has(open + 2, "-") || has(open + 2, "+") ? 3 : 2);
  }

  // The offset after that word, if the tag starts with it.
  [[nodiscard]] std::size_t after_keyword(std::size_t open, std::string_view word) const {
    const std::size_t at = skip_spaces(source_, after_opening(open));
    return has(at, word) ? skip_spaces(source_, at + word.size()) : kNowhere;
  }

  // The offset at which text resumes, if a tag or a comment closes here.
  [[nodiscard]] std::size_t after_closing(std::size_t at, std::string_view closer) const {
    const bool trims = closer != "}}";
    if (has(at, closer)) {
      return at + (trims && has(at + 2, "\n") ? 3 : 2);
    }
    if (has(at, "-") && has(at + 1, closer)) {
      return skip_spaces(source_, at + 3);
    }
    return trims && has(at, "+") && has(at + 1, closer) ? at + 3 : kNowhere;
  }

  void take_text_before(std::size_t open) {
    std::string_view text = source_.substr(at_, open - at_);
    if (has(open + 2, "-")) {
      text = text.substr(0, skip_spaces_back(text, text.size()));
    } else if (!has(open + 2, "+") && !has(open, "{{")) {
      const std::size_t line_start = text.rfind('\n') + 1;
      if ((line_start > 0 || at_ == 0 || source_[at_ - 1] == '\n') &&
          skip_spaces(text, line_start) == text.size()) {
        text = text.substr(0, line_start);
      }
    }
    add_text(text);
    move_to(after_opening(open));
  }

  void skip_comment() {
    const std::size_t close = source_.find("#}", at_);
    if (close == kNowhere) {
      fail({"a comment is not closed"});
    }
    const bool has_sign = close > at_ && (has(close - 1, "-") || has(close - 1, "+"));
    move_to(after_closing(has_sign ? close - 1 : close, "#}"));
  }

  void take_raw(std::size_t close) {
    move_to(has(close, "-") ? after_closing(close, "%}") : close + 2);
    for (std::size_t open = at_; (open = source_.find("{%", open)) != kNowhere; ++open) {
      const std::size_t word_end = after_keyword(open, "endraw");
      const std::size_t end = word_end == kNowhere ? kNowhere : after_closing(word_end, "%}");
      if (end != kNowhere) {
        take_text_before(open);
        move_to(end);
        return;
      }
    }
    fail({"'raw' is not closed"});
  }

  void take_tag(bool is_block) {
    add(is_block ? Lexeme::tag_start : Lexeme::print_start, is_block ? "{%" : "{{");
    int open_brackets = 0;
    for (move_to(skip_spaces(source_, at_)); at_ < source_.size();
         move_to(skip_spaces(source_, at_))) {
      const std::size_t end = after_closing(at_, is_block ? "%}" : "}}");
      if (open_brackets <= 0 && end != kNowhere) {
        add(Lexeme::close, "the end of the tag");
        move_to(end);
        return;
      }
      open_brackets += std::string_view("([{").find(source_[at_]) != kNowhere ? 1 : 0;
      open_brackets -= std::string_view(")]}").find(source_[at_]) != kNowhere ? 1 : 0;
      move_to(at_ + take_token(source_.substr(at_)));
    }
  }

  // Returns the token's length.
  std::size_t take_token(std::string_view rest) {
    if (is_digit(rest[0]) || rest[0] == '"' || rest[0] == '\'') {
      const Literal literal =
          is_digit(rest[0]) ? read_number(rest, source_[at_ - 1] != '.') : read_string(rest);
      add(Lexeme::literal, literal.value.type_name(), literal.value);
      return literal.size;
    }
    const auto is_word = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
    if (const std::size_t size = std::ranges::find_if_not(rest, is_word) - rest.begin(); size > 0) {
      add(Lexeme::name, rest.substr(0, size));
      return size;
    }
    for (const std::string_view symbol : {"**", "//", "==", "!=", "<=", ">="}) {
      if (rest.starts_with(symbol)) {
        add(Lexeme::symbol, symbol);
        return 2;
      }
    }
    std::size_t size = 0;
    if (base::read_next(rest, size) >= 0x80) {
      unsupported({"the character '", rest.substr(0, size), "' in a name"});
    }
    add(Lexeme::symbol, rest.substr(0, 1));
    return 1;
  }

  std::string_view source_;
  int& line_;
  std::size_t at_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, int& line) {
  return Lexer(normalized(source), line).run();
}

}  // namespace nextok::chat::jinja
