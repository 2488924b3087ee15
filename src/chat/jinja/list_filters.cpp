#include <algorithm>
#include <numeric>

#include "chat/jinja/access.h"
#include "chat/jinja/arguments.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/numbers.h"
#include "chat/jinja/operators.h"
#include "chat/jinja/print.h"
#include "chat/jinja/strings.h"

namespace nextok::chat::jinja {
namespace {

// An `attribute` argument: an index, or names and indices with dots between them.
class Path {
 public:
  explicit Path(const Value* attribute) {
    if (attribute != nullptr && attribute->is(Kind::string)) {
      for (const Value& part : split(attribute->text(), ".", -1, false)) {
        const bool is_index = !part.view().empty() && std::ranges::all_of(part.view(), is_digit);
        parts_.push_back(is_index ? Value::integer(*parse_integer(part.view(), 10)) : part);
      }
    } else if (is_given(attribute)) {
      parts_.push_back(*attribute);
    }
  }

  Value follow(Value item, const Value* otherwise = nullptr) const {
    spend(1 + parts_.size());
    for (const Value& part : parts_) {
      item = get_item(item, part);
      if (item.is(Kind::undefined) && is_given(otherwise)) {
        item = *otherwise;
      }
    }
    return item;
  }

 private:
  List parts_;
};

Value sort_key(const Value& value, const Value* case_sensitive) {
  return value.is(Kind::string) && !is_set(case_sensitive)
             ? Value(to_case(value.text(), Case::lower))
             : value;
}

Value sorted(const List& items, const List& keys, const Value* reverse) {
  std::vector<std::size_t> places(items.size());
  std::iota(places.begin(), places.end(), 0);
  const bool descends = is_set(reverse);
  std::ranges::stable_sort(places, [&](std::size_t a, std::size_t b) {
    return order(keys[descends ? b : a], keys[descends ? a : b]) < 0;
  });
  List result;
  for (const std::size_t place : places) {
    result.push_back(items[place]);
  }
  return Value(result);
}

Value sort(const Value& value, const Arguments& arguments) {
  const auto [reverse, case_sensitive, attribute] =
      arguments.bind({"reverse", "case_sensitive", "attribute"});
  std::vector<Path> paths;
  if (attribute != nullptr && attribute->is(Kind::string)) {
    for (const Value& path : split(attribute->text(), ",", -1, false)) {
      paths.emplace_back(&path);
    }
  } else {
    paths.emplace_back(attribute);
  }
  const List items = iterate(value);
  List keys;
  for (const Value& item : items) {
    List key;
    for (const Path& path : paths) {
      key.push_back(sort_key(path.follow(item), case_sensitive));
    }
    keys.push_back(Value(key));
  }
  return sorted(items, keys, reverse);
}

Value dictsort(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] = arguments.bind({"case_sensitive", "by", "reverse"});
  const std::string_view side = by ? arguments.text(*by).view() : "key";
  require_defined(value);
  if (!value.is(Kind::dict) || (side != "key" && side != "value")) {
    fail({"'dictsort' sorts a dict by 'key' or 'value'; it got ", value.type_name()});
  }
  List keys;
  for (const Entry& entry : value.dict().entries()) {
    keys.push_back(sort_key(side == "key" ? entry.first : entry.second, case_sensitive));
  }
  return sorted(pairs_of(value.dict()), keys, reverse);
}

Value unique(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] = arguments.bind({"case_sensitive", "attribute"});
  const Path path(attribute);
  Dict seen;
  List result;
  for (const Value& item : iterate(value)) {
    const Value key = sort_key(path.follow(item), case_sensitive);
    if (!seen.find(key)) {
      seen.set(key, {});
      result.push_back(item);
    }
  }
  return Value(result, Kind::iterator);
}

template <int Sign>
Value extreme(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] = arguments.bind({"case_sensitive", "attribute"});
  const Path path(attribute);
  const List items = iterate(value);
  Entry best;
  for (const Value& item : items) {
    const Value key = sort_key(path.follow(item), case_sensitive);
    if (&item == items.begin() || std::clamp(order(key, best.first), -1, 1) == Sign) {
      best = {key, item};
    }
  }
  return best.second;
}

Value sum(const Value& value, const Arguments& arguments) {
  const auto [attribute, start] = arguments.bind({"attribute", "start"});
  const Path path(attribute);
  const List items = iterate(value);
  Value total = start ? *start : Value::integer(0, Mark::own);
  if (total.is(Kind::string)) {
    fail({"'sum' cannot add strings"});
  }
  for (std::size_t i = 0; i < items.size(); ++i) {
    total = operate(Operator::add, total, path.follow(items[i]));
    if (i > 1 && total.is(Kind::real)) {
      unsupported({"'sum' of several floats, which depends on the version of Python,"});
    }
  }
  return total;
}

Value join(const Value& value, const Arguments& arguments) {
  const auto [separator, attribute] = arguments.bind({"d", "attribute"});
  const Path path(attribute);
  const Text between = separator ? to_text(*separator) : Text();
  const List items = iterate(value);
  TextBuilder out;
  for (const Value& item : items) {
    if (&item != items.begin()) {
      out.add(between);
    }
    out.add(to_text(path.follow(item)));
  }
  return Value(out.take());
}

// The filter or test that the argument at `at` names, with the arguments after it.
class Delegate {
 public:
  Delegate(const Arguments& outer, std::size_t at, Builtin (*find)(std::string_view),
           std::string_view kind) {
    if (at >= outer.positional.size()) {
      fail({"'", outer.callee, "' got too few arguments"});
    }
    name_ = outer.text(outer.positional[at]).view();
    run_ = find(name_);
    if (!run_) {
      unsupported({"the ", kind, " '", name_, "'"});
    }
    const auto rest = std::span(outer.positional).subspan(at + 1);
    arguments_ = {name_, {rest.begin(), rest.end()}, outer.keywords};
  }

  Value operator()(const Value& item) const {
    spend(1 + arguments_.positional.size());
    return run_(item, arguments_);
  }

 private:
  std::string name_;
  Builtin run_;
  Arguments arguments_;
};

Value map(const Value& value, const Arguments& arguments) {
  List result;
  if (!is_true(value)) {
    return Value(result, Kind::iterator);
  }
  const List items = iterate(value);
  if (arguments.positional.empty()) {
    const auto [attribute, otherwise] = arguments.bind({"attribute", "default"}, 1);
    const Path path(attribute);
    for (const Value& item : items) {
      result.push_back(path.follow(item, otherwise));
    }
  } else {
    thread_local int depth = 0;
    const Level level(depth, kMaxSourceNesting, "the nesting of 'map'");
    const Delegate filter(arguments, 0, find_filter, "filter");
    // By index and by copy, since the filter may add to the buffer that holds the items.
    while (result.size() < items.size()) {
      result.push_back(filter(Value(items[result.size()])));
    }
  }
  return Value(result, Kind::iterator);
}

template <bool Keeps, bool ByAttribute>
Value choose(const Value& value, const Arguments& arguments) {
  List result;
  if (!is_true(value)) {
    return Value(result, Kind::iterator);
  }
  if (ByAttribute && arguments.positional.empty()) {
    fail({"'", arguments.callee, "' got too few arguments"});
  }
  const Path path(ByAttribute ? arguments.positional.data() : nullptr);
  std::optional<Delegate> test;
  if (const std::size_t at = ByAttribute ? 1 : 0; at < arguments.positional.size()) {
    test.emplace(arguments, at, find_test, "test");
  }
  for (const Value& item : iterate(value)) {
    const Value subject = path.follow(item);
    if (is_true(test ? (*test)(subject) : subject) == Keeps) {
      result.push_back(item);
    }
  }
  return Value(result, Kind::iterator);
}

constexpr NamedBuiltin kListFilters[] = {
    {"dictsort", dictsort},
    {"join", join},
    {"map", map},
    {"max", extreme<1>},
    {"min", extreme<-1>},
    {"reject", choose<false, false>},
    {"rejectattr", choose<false, true>},
    {"select", choose<true, false>},
    {"selectattr", choose<true, true>},
    {"sort", sort},
    {"sum", sum},
    {"unique", unique},
};

}  // namespace

Builtin find_list_filter(std::string_view name) { return find_builtin(kListFilters, name); }

}  // namespace nextok::chat::jinja
