#include <algorithm>

#include "chat/jinja/access.h"
#include "chat/jinja/arguments.h"
#include "chat/jinja/compare.h"

namespace nextok::chat::jinja {
namespace {

constexpr std::string_view kOtherStringMethods[] = {
    "casefold",     "center",    "encode",      "expandtabs", "format_map", "isdecimal",
    "isidentifier", "isnumeric", "isprintable", "istitle",    "ljust",      "maketrans",
    "rjust",        "swapcase",  "translate",   "zfill"};
constexpr std::string_view kListMutators[] = {"append", "clear",  "extend",  "insert",
                                              "pop",    "remove", "reverse", "sort"};
constexpr std::string_view kDictMutators[] = {"clear", "pop", "popitem", "setdefault", "update"};
constexpr std::string_view kNumberMembers[] = {
    "as_integer_ratio", "bit_count", "bit_length", "conjugate", "denominator",
    "from_bytes",       "fromhex",   "hex",        "imag",      "is_integer",
    "numerator",        "real",      "to_bytes"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

Value dict_get(const Value& dict, const Arguments& arguments) {
  const auto [key, otherwise] = arguments.bind({"", ""}, 1);
  const Value* found = dict.dict().find(*key);
  if (found) {
    return *found;
  }
  return otherwise ? *otherwise : Value::none();
}

Value dict_items(const Value& dict, const Arguments& arguments) {
  arguments.expect_none();
  return Value(pairs_of(dict.dict()), Kind::view);
}

template <Value Entry::* Side>
Value dict_side(const Value& dict, const Arguments& arguments) {
  arguments.expect_none();
  List items;
  for (const Entry& entry : dict.dict().entries()) {
    items.push_back(entry.*Side);
  }
  return Value(items, Kind::view);
}

Value copy(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return value;
}

Value list_count(const Value& list, const Arguments& arguments) {
  const Value& wanted = *arguments.bind({""}, 1)[0];
  return Value::integer(
      std::ranges::count_if(list.list(), [&](const Value& item) { return equal(item, wanted); }));
}

Value list_index(const Value& list, const Arguments& arguments) {
  const auto [wanted, start, stop] = arguments.bind({"", "", ""}, 1);
  if (start) {
    unsupported({"the method 'index' of a list with bounds"});
  }
  const List items = list.list();
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (equal(items[i], *wanted)) {
      return Value::integer(i);
    }
  }
  fail({"'index' did not find the value"});
}

constexpr NamedBuiltin kDictMethods[] = {{"get", dict_get},
                                         {"items", dict_items},
                                         {"keys", dict_side<&Entry::first>},
                                         {"values", dict_side<&Entry::second>},
                                         {"copy", copy}};
constexpr NamedBuiltin kSequenceMethods[] = {{"count", list_count}, {"index", list_index}};

Builtin find_method(const Value& value, std::string_view name) {
  if (value.is(Kind::dict)) {
    return find_builtin(kDictMethods, name);
  }
  if (value.is(Kind::string)) {
    return find_string_method(name);
  }
  if (value.is(Kind::list) && name == "copy") {
    return copy;
  }
  return value.is_sequence() ? find_builtin(kSequenceMethods, name) : nullptr;
}

// Whether Python may have an attribute here that this engine knows nothing of.
bool is_unknown(const Value& value, std::string_view name) {
  return (name.starts_with("__") && name.ends_with("__")) || value.is_markup() ||
         (value.is_number() && is_among(kNumberMembers, name)) ||
         (value.is(Kind::range) && (name == "start" || name == "stop" || name == "step")) ||
         (value.is(Kind::function) &&
          (name == "name" || name == "arguments" || name == "caller")) ||
         (value.is(Kind::view) && (name == "mapping" || name == "isdisjoint"));
}

}  // namespace

std::optional<Value> find_member(const Value& value, const Value& name) {
  const std::string_view word = name.view();
  if (value.is(Kind::name_space)) {
    const Value* found = word.starts_with('_') ? nullptr : value.dict().find(name);
    return found ? *found : Value::undefined(name);
  }
  if (is_unknown(value, word)) {
    unsupported({"the attribute '", word, "' of ",
                 value.is_markup() ? "a string marked safe" : value.type_name()});
  }
  if (value.is(Kind::loop)) {
    return value.object().attribute(name);
  }
  if (const Builtin method = find_method(value, word)) {
    return Value::function([=](const Arguments& arguments) { return method(value, arguments); },
                           value.depth());
  }
  if ((value.is(Kind::string) && is_among(kOtherStringMethods, word)) ||
      (value.is(Kind::dict) && word == "fromkeys")) {
    return Value::function(
        [name](const Arguments&) -> Value { unsupported({"the method '", name.view(), "'"}); });
  }
  if ((value.is(Kind::list) && is_among(kListMutators, word)) ||
      (value.is(Kind::dict) && is_among(kDictMutators, word))) {
    return Value::undefined(name);
  }
  return std::nullopt;
}

}  // namespace nextok::chat::jinja
