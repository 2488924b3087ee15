#include <algorithm>

#include "base/utf8.h"
#include "chat/jinja/access.h"
#include "chat/jinja/arguments.h"
#include "chat/jinja/print.h"
#include "chat/jinja/strings.h"

namespace nextok::chat::jinja {
namespace {

void refuse_markup(const Value& value, const Arguments& arguments) {
  if (value.is_markup()) {
    unsupported({"'", arguments.callee, "' on a string marked safe"});
  }
}

Value string(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value(to_text(value), value.is_markup());
}

Value safe(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value(to_text(value), true);
}

Value escape(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return value.is_markup() ? value : Value(escape_html(to_text(value)), true);
}

Value trim(const Value& value, const Arguments& arguments) {
  const auto [characters] = arguments.bind({"chars"});
  const auto which =
      is_given(characters) ? std::optional(arguments.text(*characters).view()) : std::nullopt;
  return Value(strip(to_text(value), which, Ends::both), value.is_markup());
}

template <Case Wanted>
Value in_case(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const Text text = to_text(value);
  return Value(Wanted == Case::title ? capitalize(text) : to_case(text, Wanted), value.is_markup());
}

// Unlike the method, the filter starts a word only after white space, a hyphen or a bracket.
Value title(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const Text text = to_text(value);
  const auto separates = [](char32_t code) {
    return is_space(code) || std::u32string_view(U"-({[<").find(code) != std::u32string_view::npos;
  };
  TextBuilder out;
  for (std::size_t begin = 0; begin < text.size();) {
    std::size_t second = begin;
    const bool is_word = !separates(base::read_next(text.view(), second));
    std::size_t end = second;
    for (std::size_t at = end; is_word && at < text.size(); end = at) {
      if (separates(base::read_next(text.view(), at))) {
        break;
      }
    }
    out.add(to_case(text.slice(begin, second), Case::upper));
    out.add(to_case(text.slice(second, end), Case::lower));
    begin = end;
  }
  return Value(out.take());
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const auto [old, with, limit] = arguments.bind({"old", "new", "count"}, 2);
  return Value(replace(to_text(value), to_text(*old).view(), to_text(*with),
                       is_given(limit) ? arguments.whole(limit, -1) : -1));
}

Value format_filter(const Value& value, const Arguments& arguments) {
  refuse_markup(value, arguments);
  if (!arguments.keywords.empty()) {
    unsupported({"the filter 'format' with named values"});
  }
  return Value(format_percent(to_text(value), arguments.as_tuple()));
}

Value indent(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind({"width", "first", "blank"});
  refuse_markup(value, arguments);
  TextBuilder spaces;
  if (width != nullptr && width->is(Kind::string)) {
    refuse_markup(*width, arguments);
    spaces.add(width->text());
  } else {
    spaces.repeat(Text(" ", width ? width->mark() : Mark::own), arguments.whole(width, 4));
  }
  const Text margin = spaces.take();
  const Mark breaks = arguments.text(value).has_data() ? Mark::data : Mark::own;
  const List lines = split_lines(value.text() + Text("\n", breaks), false);
  TextBuilder out;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.begin();
    out.add(is_first ? "" : "\n", breaks);
    if (is_first ? is_set(first) : is_set(blank) || !line.view().empty()) {
      out.add(margin);
    }
    out.add(line.text());
  }
  return Value(out.take());
}

Value truncate(const Value& value, const Arguments& arguments) {
  const auto [size, mid_word, end, leeway] =
      arguments.bind({"length", "killwords", "end", "leeway"});
  refuse_markup(value, arguments);
  const Value ellipsis = end ? *end : string_value("...", Mark::own);
  refuse_markup(ellipsis, arguments);
  const Integer limit = arguments.whole(size, 255);
  const Integer spare = is_given(leeway) ? arguments.whole(leeway, 0) : 5;
  const Integer kept = limit - arguments.text(ellipsis).characters();
  if (kept < 0 || spare < 0) {
    fail({"'truncate' got a length or a leeway that is too small"});
  }
  if (length(value) <= limit + spare) {
    return value;
  }
  const Text text = arguments.text(value);
  const Text start = text.slice(0, text.offset_of(static_cast<std::int64_t>(kept)));
  return Value((is_set(mid_word) ? start : split(start, " ", 1, true)[0].text()) + ellipsis.text());
}

constexpr NamedBuiltin kTextFilters[] = {
    {"capitalize", in_case<Case::title>},
    {"e", escape},
    {"escape", escape},
    {"format", format_filter},
    {"indent", indent},
    {"lower", in_case<Case::lower>},
    {"replace", replace_filter},
    {"safe", safe},
    {"string", string},
    {"title", title},
    {"tojson", to_json},
    {"trim", trim},
    {"truncate", truncate},
    {"upper", in_case<Case::upper>},
};

}  // namespace

Builtin find_text_filter(std::string_view name) { return find_builtin(kTextFilters, name); }

}  // namespace nextok::chat::jinja
