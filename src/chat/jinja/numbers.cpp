#include "chat/jinja/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <locale>
#include <sstream>

#include "base/utf8.h"
#include "chat/jinja/unicode.h"

namespace nextok::chat::jinja {
namespace {

constexpr Integer kTooLarge = Integer{1} << 100U;

int digit_value(char byte) {
  if (is_digit(byte)) {
    return byte - '0';
  }
  return byte >= 'a' && byte <= 'z' ? byte - 'a' + 10 : 99;
}

// In lower case, and without the white space around it or the underscores between its digits.
std::string simplified(std::string_view text, int base) {
  spend(1 + text.size());
  // Python does not count the four ASCII separators as white space here.
  if (text.find_first_of("\x1c\x1d\x1e\x1f") != std::string_view::npos) {
    return "";
  }
  text.remove_prefix(skip_spaces(text, 0));
  text = text.substr(0, skip_spaces_back(text, text.size()));
  std::string simple;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t code = base::read_next(text, at);
    if (code >= 0x80 && is_decimal(code)) {
      unsupported({"a number with digits that are not ASCII"});
    }
    simple += static_cast<char>(is_letter(text[at - 1]) ? text[at - 1] | 0x20 : text[at - 1]);
    const std::size_t size = simple.size();
    if (size > 2 && simple[size - 2] == '_' && digit_value(simple[size - 3]) < base &&
        digit_value(simple.back()) < base) {
      simple.erase(size - 2, 1);
    }
  }
  return simple;
}

int take_sign(std::string_view& text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  text.remove_prefix(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  return sign;
}

}  // namespace

std::optional<Integer> parse_integer(std::string_view text, int base) {
  const std::string simple = simplified(text, base);
  std::string_view digits = simple;
  const int sign = take_sign(digits);
  if (digits.empty() ||
      std::ranges::any_of(digits, [&](char c) { return digit_value(c) >= base; })) {
    return std::nullopt;
  }
  Integer number = 0;
  for (const char digit : digits) {
    number = std::min(number * base + digit_value(digit), kTooLarge);
  }
  return number * sign;
}

std::optional<double> parse_real(std::string_view text) {
  const std::string simple = simplified(text, 10);
  std::string_view rest = simple;
  const int sign = take_sign(rest);
  if (rest == "inf" || rest == "infinity" || rest == "nan") {
    using Real = std::numeric_limits<double>;
    return rest == "nan" ? Real::quiet_NaN() : sign * Real::infinity();
  }
  if (rest.empty() || (!is_digit(rest[0]) && rest[0] != '.') ||
      rest.find_first_not_of("0123456789.e+-") != std::string_view::npos) {
    return std::nullopt;
  }
  // strtod() would follow the program's locale, and not every library has from_chars() for floats.
  std::istringstream stream{std::string(rest)};
  stream.imbue(std::locale::classic());
  double number = 0;
  stream >> number;
  if (stream.fail() && number != 0) {
    unsupported({"a float that is out of range"});
  }
  return !stream.fail() && stream.eof() ? std::optional(sign * number) : std::nullopt;
}

Value to_integer(const Value& number) {
  if (number.is_whole()) {
    return Value::integer(number.whole(), number.mark());
  }
  return Value::integer(static_cast<Integer>(std::clamp(number.number(), -1e30, 1e30)),
                        number.mark());
}

}  // namespace nextok::chat::jinja
