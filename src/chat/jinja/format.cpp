#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/utf8.h"
#include "chat/jinja/access.h"
#include "chat/jinja/numbers.h"
#include "chat/jinja/print.h"
#include "chat/jinja/strings.h"
#include "chat/jinja/unicode.h"

namespace nextok::chat::jinja {
namespace {

// Reads up to three digits.
int take_number(std::string_view& text) {
  int number = 0;
  for (int i = 0; i < 3 && !text.empty() && is_digit(text[0]); ++i, text.remove_prefix(1)) {
    number = number * 10 + (text[0] - '0');
  }
  return number;
}

// The layouts [0][WIDTH]d and [0][WIDTH][.DIGITS]f, which both kinds of pattern share.
Text format_number(const Value& value, std::string_view layout) {
  std::string_view rest = layout;
  const int least = std::max(take_number(rest), 1);
  std::optional<int> digits;
  if (rest.size() > 1 && rest[0] == '.' && is_digit(rest[1])) {
    rest.remove_prefix(1);
    digits = take_number(rest);
  }
  const bool zeros = layout.starts_with('0');
  if (rest == "d" && !digits && value.is_whole()) {
    return {zeros ? fmt::format("{:0{}}", value.whole(), least)
                  : fmt::format("{:{}}", value.whole(), least),
            value.mark()};
  }
  if (rest == "f" && value.is_number() && std::isfinite(value.number())) {
    return {zeros ? fmt::format("{:0{}.{}f}", value.number(), least, digits.value_or(6))
                  : fmt::format("{:{}.{}f}", value.number(), least, digits.value_or(6)),
            value.mark()};
  }
  unsupported({"the format '", layout, "' for ", value.type_name()});
}

Text convert(const Value& value, std::string_view layout) {
  if (layout == "s" || layout == "r") {
    return layout == "s" ? to_text(value) : to_repr(value);
  }
  return format_number(layout.ends_with('d') && value.is(Kind::real) ? to_integer(value) : value,
                       layout);
}

// The fields of a pattern with braces.
class Fields {
 public:
  explicit Fields(const Arguments& arguments) : arguments_(arguments) {}

  Text fill(std::string_view field) {
    const std::string_view name = field.substr(0, field.find_first_of("!:"));
    const std::string_view rest = field.substr(name.size());
    if (name.find_first_of(".[{") != kNowhere) {
      unsupported({"the field '{", field, "}' in 'format'"});
    }
    const Value& value = find(name);
    if (rest.empty() || rest == "!s" || rest == "!r") {
      return rest == "!r" ? to_repr(value) : to_text(value);
    }
    return format_number(value, rest.starts_with(':') ? rest.substr(1) : rest);
  }

 private:
  const Value& find(std::string_view name) {
    std::string_view rest = name;
    const std::size_t index = name.empty() ? next_++ : take_number(rest);
    if (rest.empty()) {
      is_numbered_ = is_numbered_ || !name.empty();
      if (is_numbered_ && next_ > 0) {
        fail({"'format' cannot mix '{}' with numbered fields"});
      }
      if (index < arguments_.positional.size()) {
        return arguments_.positional[index];
      }
    }
    for (const auto& [key, value] : arguments_.keywords) {
      spend(1);
      if (!rest.empty() && key.view() == name) {
        return value;
      }
    }
    fail({"'format' has no argument for '{", name, "}'"});
  }

  const Arguments& arguments_;
  std::size_t next_ = 0;
  bool is_numbered_ = false;
};

}  // namespace

Text format_percent(const Text& pattern, const Value& values) {
  const std::string_view bytes = pattern.view();
  const List items = values.is(Kind::tuple) ? values.list() : List{values};
  spend_on_bytes(bytes.size());
  TextBuilder out;
  std::size_t used = 0;
  std::size_t copied = 0;
  for (std::size_t at = 0; (at = bytes.find('%', copied)) != kNowhere;) {
    out.add(pattern, copied, at);
    const std::size_t last = bytes.find_first_not_of("0123456789.", at + 1);
    if (last == kNowhere) {
      fail({"a format ends after '%'"});
    }
    copied = last;
    base::read_next(bytes, copied);
    const std::string_view layout = bytes.substr(at + 1, copied - at - 1);
    if (layout == "%") {
      out.add(pattern, at, at + 1);
    } else if (layout == "(") {
      unsupported({"the format '%(name)s'"});
    } else if (used == items.size()) {
      fail({"a format has too few values"});
    } else {
      out.add(convert(items[used++], layout));
    }
  }
  // Python allows an unused argument if it could be a mapping.
  if (used < items.size() && !values.is(Kind::dict) && !values.is(Kind::list) &&
      !values.is(Kind::range) && !values.is(Kind::undefined)) {
    fail({"a format has too many values"});
  }
  out.add(pattern, copied, bytes.size());
  return out.take();
}

Text format_braces(const Text& pattern, const Arguments& arguments) {
  const std::string_view bytes = pattern.view();
  spend_on_characters(bytes.size());
  Fields fields(arguments);
  TextBuilder out;
  std::size_t copied = 0;
  for (std::size_t at = 0; (at = bytes.find_first_of("{}", copied)) != kNowhere;) {
    const bool is_doubled = at + 1 < bytes.size() && bytes[at + 1] == bytes[at];
    out.add(pattern, copied, is_doubled ? at + 1 : at);
    const std::size_t last = is_doubled ? at + 1 : bytes.find('}', at);
    if (last == kNowhere || last == at) {
      fail({"'format' found a lone brace"});
    }
    if (!is_doubled) {
      out.add(fields.fill(bytes.substr(at + 1, last - at - 1)));
    }
    copied = last + 1;
  }
  out.add(pattern, copied, bytes.size());
  return out.take();
}

}  // namespace nextok::chat::jinja
