#include "chat/jinja/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/utf8.h"
#include "chat/jinja/access.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/unicode.h"

namespace nextok::chat::jinja {
namespace {

// `escape` appends a character's escape and returns true, if the character needs one.
template <class Escape>
void add_quoted(TextBuilder& out, const Text& text, char quote, Escape escape) {
  constexpr std::size_t kChunk = 1U << 16U;
  const std::string_view bytes = text.view();
  spend_on_characters(bytes.size());
  out.add({&quote, 1}, Mark::data);
  std::string piece;
  for (std::size_t at = 0; at < bytes.size(); piece.clear()) {
    const Text::Run run = text.run_at(at);
    while (at < run.end && piece.size() < kChunk) {
      const std::size_t start = at;
      const char32_t code = base::read_next(bytes, at);
      if (code == '\\' || code == static_cast<char32_t>(quote)) {
        piece += '\\';
      }
      if (code >= ' ' && code <= '~') {
        piece += bytes[start];
      } else if (!escape(piece, code)) {
        piece += bytes.substr(start, at - start);
      }
    }
    out.add(piece, run.mark);
  }
  out.add({&quote, 1}, Mark::data);
}

bool add_short_escape(std::string& out, char32_t code, std::string_view codes,
                      std::string_view letters) {
  const std::size_t at = code < ' ' ? codes.find(static_cast<char>(code)) : std::string_view::npos;
  if (at != std::string_view::npos) {
    out += {'\\', letters[at]};
  }
  return at != std::string_view::npos;
}

void add_hex_escape(std::string& out, char letter, char32_t code, unsigned digits) {
  out += {'\\', letter};
  while (digits-- > 0) {
    out += "0123456789abcdef"[code >> (4 * digits) & 0xFU];
  }
}

bool python_escape(std::string& out, char32_t code) {
  if (add_short_escape(out, code, "\t\n\r", "tnr")) {
    return true;
  }
  if (is_printable(code)) {
    return false;
  }
  const unsigned size = (code > 0xFF ? 1U : 0U) + (code > 0xFFFF ? 1U : 0U);
  add_hex_escape(out, "xuU"[size], code, 2U << size);
  return true;
}

std::string number_text(const Value& value) {
  if (value.is(Kind::integer)) {
    return fmt::format("{}", value.whole());
  }
  // fmt finds the same shortest digits as Python, and turns to an exponent at the same sizes.
  const std::string digits = fmt::format("{}", value.number());
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

void add_repr(TextBuilder& out, const Value& value);

void add_string_repr(TextBuilder& out, const Value& value) {
  const auto has = [&](char quote) { return value.view().find(quote) != std::string_view::npos; };
  out.add(value.is_markup() ? "Markup(" : "", Mark::data);
  add_quoted(out, value.text(), has('\'') && !has('"') ? '"' : '\'', python_escape);
  out.add(value.is_markup() ? ")" : "", Mark::data);
}

void add_list_repr(TextBuilder& out, const List& list, std::string_view open,
                   std::string_view close) {
  out.add(open, Mark::data);
  for (const Value& item : list) {
    out.add(&item == list.begin() ? "" : ", ", Mark::data);
    add_repr(out, item);
  }
  out.add(close, Mark::data);
}

void add_dict_repr(TextBuilder& out, const Dict& dict) {
  out.add("{", Mark::data);
  for (const Entry& entry : dict.entries()) {
    out.add(&entry == dict.entries().data() ? "" : ", ", Mark::data);
    add_repr(out, entry.first);
    out.add(": ", Mark::data);
    add_repr(out, entry.second);
  }
  out.add("}", Mark::data);
}

void add_repr(TextBuilder& out, const Value& value) {
  switch (value.kind()) {
    case Kind::undefined:
      out.add("Undefined", Mark::data);
      break;
    case Kind::none:
      out.add("None", value.mark());
      break;
    case Kind::boolean:
      out.add(is_true(value) ? "True" : "False", value.mark());
      break;
    case Kind::integer:
    case Kind::real:
      out.add(number_text(value), value.mark());
      break;
    case Kind::string:
      add_string_repr(out, value);
      break;
    case Kind::list:
      add_list_repr(out, value.list(), "[", "]");
      break;
    case Kind::tuple:
      add_list_repr(out, value.list(), "(", value.list().size() == 1 ? ",)" : ")");
      break;
    case Kind::dict:
      add_dict_repr(out, value.dict());
      break;
    default:
      unsupported({"printing ", value.type_name()});
  }
}

class JsonWriter {
 public:
  explicit JsonWriter(const Arguments& arguments) {
    const auto [ascii, indent, separators, sort] =
        arguments.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
    only_ascii_ = is_set(ascii);
    sorts_ = is_set(sort);
    if (is_given(indent)) {
      TextBuilder spaces;
      if (!indent->is(Kind::string)) {
        spaces.repeat(Text(" ", Mark::data), arguments.whole(indent, 0));
      }
      indent_ = indent->is(Kind::string) ? indent->text() : spaces.take();
      comma_ = comma_.slice(0, 1);
    }
    if (is_given(separators)) {
      const List both = iterate(*separators);
      if (both.size() != 2) {
        fail({"'tojson' needs two separators"});
      }
      comma_ = arguments.text(both[0]);
      colon_ = arguments.text(both[1]);
    }
  }

  Text write(const Value& value) {
    add(value, 0);
    return out_.take();
  }

 private:
  void add(const Value& value, int level) {
    if (value.is(Kind::string)) {
      add_quoted(out_, value.text(), '"',
                 [this](std::string& out, char32_t code) { return escape(out, code); });
    } else if (value.is(Kind::list) || value.is(Kind::tuple) || value.is(Kind::iterator)) {
      add_all(value.list(), "[]", level, [&](const Value& item) { add(item, level + 1); });
    } else if (value.is(Kind::dict)) {
      add_dict(value.dict(), level);
    } else {
      out_.add(scalar(value), value.mark());
    }
  }

  static std::string scalar(const Value& value) {
    if (value.is(Kind::none)) {
      return "null";
    }
    if (value.is(Kind::boolean)) {
      return is_true(value) ? "true" : "false";
    }
    if (!value.is_number()) {
      require_defined(value);
      fail({"'tojson' cannot write ", value.type_name()});
    }
    if (std::isinf(value.number())) {
      return value.number() < 0 ? "-Infinity" : "Infinity";
    }
    return number_text(value);
  }

  void add_dict(const Dict& dict, int level) {
    std::vector<const Entry*> entries;
    for (const Entry& entry : dict.entries()) {
      entries.push_back(&entry);
    }
    if (sorts_) {
      std::ranges::sort(
          entries, [](const Entry* a, const Entry* b) { return order(a->first, b->first) < 0; });
    }
    add_all(entries, "{}", level, [&](const Entry* entry) {
      const Value& key = entry->first;
      add(key.is(Kind::string) ? key : string_value(scalar(key), key.mark()), 0);
      out_.add(colon_);
      add(entry->second, level + 1);
    });
  }

  template <class Items, class Add>
  void add_all(const Items& items, std::string_view brackets, int level, Add add_one) {
    out_.add(brackets.substr(0, 1), Mark::data);
    bool any = false;
    for (const auto& item : items) {
      if (std::exchange(any, true)) {
        out_.add(comma_);
      }
      start_line(level + 1);
      add_one(item);
    }
    if (any) {
      start_line(level);
    }
    out_.add(brackets.substr(1), Mark::data);
  }

  void start_line(int level) {
    if (indent_) {
      out_.add("\n", Mark::data);
      out_.repeat(*indent_, level);
    }
  }

  bool escape(std::string& out, char32_t code) const {
    if (code >= ' ' && !only_ascii_) {
      return false;
    }
    if (code > 0xFFFF) {
      add_hex_escape(out, 'u', 0xD7C0 + (code >> 10U), 4);
      add_hex_escape(out, 'u', 0xDC00 + (code & 0x3FFU), 4);
    } else if (!add_short_escape(out, code, "\b\t\n\f\r", "btnfr")) {
      add_hex_escape(out, 'u', code, 4);
    }
    return true;
  }

  bool only_ascii_ = false;
  bool sorts_ = false;
  std::optional<Text> indent_;
  Text comma_{", ", Mark::data};
  Text colon_{": ", Mark::data};
  TextBuilder out_;
};

}  // namespace

Text to_text(const Value& value) {
  if (value.is(Kind::string)) {
    return value.text();
  }
  return value.is(Kind::undefined) ? Text() : to_repr(value);
}

Text to_repr(const Value& value) {
  TextBuilder out;
  add_repr(out, value);
  return out.take();
}

Value to_json(const Value& value, const Arguments& arguments) {
  return Value(JsonWriter(arguments).write(value));
}

}  // namespace nextok::chat::jinja
