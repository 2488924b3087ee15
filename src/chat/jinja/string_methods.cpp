#include <algorithm>

#include "chat/jinja/access.h"
#include "chat/jinja/arguments.h"
#include "chat/jinja/strings.h"

namespace nextok::chat::jinja {
namespace {

std::optional<std::string_view> optional_text(const Arguments& arguments, const Value* value) {
  return is_given(value) ? std::optional(arguments.text(*value).view()) : std::nullopt;
}

template <Ends Which>
Value strip_method(const Value& string, const Arguments& arguments) {
  return Value(strip(string.text(), optional_text(arguments, arguments.bind({""})[0]), Which));
}

template <bool FromRight>
Value split_method(const Value& string, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind({"sep", "maxsplit"});
  return Value(split(string.text(), optional_text(arguments, separator), arguments.whole(limit, -1),
                     FromRight));
}

Value splitlines(const Value& string, const Arguments& arguments) {
  return Value(split_lines(string.text(), is_set(arguments.bind({"keepends"})[0])));
}

template <bool FromRight>
Value partition(const Value& string, const Arguments& arguments) {
  const Text text = string.text();
  const List parts = split(text, arguments.text(*arguments.bind({""}, 1)[0]).view(), 1, FromRight);
  const Value empty{Text()};
  if (parts.size() == 1) {
    return Value(FromRight ? List{empty, empty, string} : List{string, empty, empty}, Kind::tuple);
  }
  // The text's own bytes, with their marks, rather than the argument's.
  const Value middle(text.slice(parts[0].view().size(), text.size() - parts[1].view().size()));
  return Value(List{parts[0], middle, parts[1]}, Kind::tuple);
}

Value replace_method(const Value& string, const Arguments& arguments) {
  const auto [old, with, limit] = arguments.bind({"", "", ""}, 2);
  return Value(replace(string.text(), arguments.text(*old).view(), arguments.text(*with),
                       arguments.whole(limit, -1)));
}

Value join_method(const Value& string, const Arguments& arguments) {
  const List items = iterate(*arguments.bind({""}, 1)[0]);
  TextBuilder out;
  for (const Value& item : items) {
    spend(1);
    if (&item != items.begin()) {
      out.add(string.text());
    }
    out.add(arguments.text(item));
  }
  return Value(out.take());
}

// What find() and its like look for, and the part of the string that their bounds leave.
struct Search {
  Value wanted;
  std::size_t offset = 0;
  std::optional<Text> within;  // None if the bounds cross, when not even "" is found.

  Search(const Value& string, const Arguments& arguments) {
    const auto [part, start, stop] = arguments.bind({"", "", ""}, 1);
    const Text text = string.text();
    const std::int64_t first = is_given(start) ? arguments.whole(start, 0) : 0;
    const std::size_t end = is_given(stop) ? text.offset_of(arguments.whole(stop, 0)) : text.size();
    wanted = *part;
    offset = text.offset_of(first);
    if (offset < end ||
        (offset == end && (first <= 0 || static_cast<std::size_t>(first) <= text.characters()))) {
      within = text.slice(offset, end);
    }
  }
};

template <bool AtEnd>
Value has_affix(const Value& string, const Arguments& arguments) {
  const Search search(string, arguments);
  const List affixes = search.wanted.is(Kind::tuple) ? search.wanted.list() : List{search.wanted};
  return Value::boolean(std::ranges::any_of(affixes, [&](const Value& affix) {
    const Text part = arguments.text(affix);
    spend_on_bytes(part.size());
    return search.within && (AtEnd ? search.within->view().ends_with(part.view())
                                   : search.within->view().starts_with(part.view()));
  }));
}

template <bool AtEnd>
Value remove_affix(const Value& string, const Arguments& arguments) {
  const Text affix = arguments.text(*arguments.bind({""}, 1)[0]);
  const Text text = string.text();
  spend_on_bytes(affix.size());
  if (AtEnd ? !text.view().ends_with(affix.view()) : !text.view().starts_with(affix.view())) {
    return string;
  }
  return Value(AtEnd ? text.slice(0, text.size() - affix.size())
                     : text.slice(affix.size(), text.size()));
}

template <bool FromRight, bool MustFind>
Value locate(const Value& string, const Arguments& arguments) {
  const Search search(string, arguments);
  const Text part = arguments.text(search.wanted);
  std::size_t at = kNowhere;
  if (search.within) {
    const std::string_view text = search.within->view();
    at = FromRight ? find_last(text, part.view()) : find_first(text, part.view(), 0);
  }
  if (at != kNowhere) {
    return Value::integer(string.text().slice(0, search.offset + at).characters());
  }
  if (MustFind) {
    fail({"'", arguments.callee, "' did not find the string"});
  }
  return Value::integer(-1);
}

Value count_method(const Value& string, const Arguments& arguments) {
  const Search search(string, arguments);
  const Text part = arguments.text(search.wanted);
  if (!search.within || part.size() == 0) {
    return Value::integer(search.within ? search.within->characters() + 1 : 0);
  }
  std::size_t found = 0;
  for (std::size_t at = 0; (at = find_first(search.within->view(), part.view(), at)) != kNowhere;
       at += part.size()) {
    ++found;
  }
  return Value::integer(found);
}

template <Text (*Change)(const Text&)>
Value changed(const Value& string, const Arguments& arguments) {
  arguments.expect_none();
  return Value(Change(string.text()));
}

Text lower(const Text& text) { return to_case(text, Case::lower); }
Text upper(const Text& text) { return to_case(text, Case::upper); }

std::string_view ascii_of(const Value& string, const Arguments& arguments) {
  arguments.expect_none();
  if (!string.text().is_ascii()) {
    unsupported({"'", arguments.callee, "' on text that is not ASCII"});
  }
  spend_on_characters(string.view().size());
  return string.view();
}

template <bool Letters, bool Digits>
Value is_made_of(const Value& string, const Arguments& arguments) {
  const std::string_view text = ascii_of(string, arguments);
  return Value::boolean(!text.empty() && std::ranges::all_of(text, [](char byte) {
    return (Letters && is_letter(byte)) || (Digits && is_digit(byte));
  }));
}

template <Case Wanted>
Value is_in_case(const Value& string, const Arguments& arguments) {
  const std::string_view text = ascii_of(string, arguments);
  return Value::boolean(std::ranges::any_of(text, is_letter) &&
                        to_case(string.text(), Wanted).view() == text);
}

Value is_blank(const Value& string, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(!string.view().empty() &&
                        strip(string.text(), std::nullopt, Ends::left).size() == 0);
}

Value is_ascii(const Value& string, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(string.text().is_ascii());
}

Value format_method(const Value& string, const Arguments& arguments) {
  return Value(format_braces(string.text(), arguments));
}

constexpr NamedBuiltin kMethods[] = {
    {"split", split_method<false>},
    {"strip", strip_method<Ends::both>},
    {"lstrip", strip_method<Ends::left>},
    {"rstrip", strip_method<Ends::right>},
    {"startswith", has_affix<false>},
    {"endswith", has_affix<true>},
    {"replace", replace_method},
    {"rsplit", split_method<true>},
    {"splitlines", splitlines},
    {"partition", partition<false>},
    {"rpartition", partition<true>},
    {"removeprefix", remove_affix<false>},
    {"removesuffix", remove_affix<true>},
    {"join", join_method},
    {"format", format_method},
    {"find", locate<false, false>},
    {"rfind", locate<true, false>},
    {"index", locate<false, true>},
    {"rindex", locate<true, true>},
    {"count", count_method},
    {"lower", changed<lower>},
    {"upper", changed<upper>},
    {"capitalize", changed<capitalize>},
    {"title", changed<to_title>},
    {"isalnum", is_made_of<true, true>},
    {"isalpha", is_made_of<true, false>},
    {"isdigit", is_made_of<false, true>},
    {"islower", is_in_case<Case::lower>},
    {"isupper", is_in_case<Case::upper>},
    {"isspace", is_blank},
    {"isascii", is_ascii},
};

}  // namespace

Builtin find_string_method(std::string_view name) { return find_builtin(kMethods, name); }

}  // namespace nextok::chat::jinja
