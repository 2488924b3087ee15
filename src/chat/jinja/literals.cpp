#include "chat/jinja/literals.h"

#include <algorithm>

#include "base/utf8.h"
#include "chat/jinja/numbers.h"
#include "chat/jinja/unicode.h"

namespace nextok::chat::jinja {
namespace {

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

}  // namespace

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

}  // namespace nextok::chat::jinja
