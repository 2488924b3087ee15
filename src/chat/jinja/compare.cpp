#include "chat/jinja/compare.h"

#include <algorithm>
#include <cmath>

#include "chat/jinja/access.h"
#include "chat/jinja/strings.h"

namespace nextok::chat::jinja {
namespace {

template <class Number>
int sign(Number a, Number b) {
  return (a > b ? 1 : 0) - (a < b ? 1 : 0);
}

// Exact, even for an integer that no float represents.
int order_numbers(const Value& a, const Value& b) {
  if (a.is_whole() && b.is_whole()) {
    return sign(a.whole(), b.whole());
  }
  if (a.number() != b.number() || a.kind() == b.kind()) {
    return sign(a.number(), b.number());
  }
  const auto exact = [](const Value& v) {
    return v.is_whole() ? v.whole() : static_cast<Integer>(v.number());
  };
  return sign(exact(a), exact(b));
}

bool equal_dicts(const Dict& a, const Dict& b) {
  return a.entries().size() == b.entries().size() &&
         std::ranges::all_of(a.entries(), [&](const Entry& entry) {
           const Value* other = b.find(entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

}  // namespace

bool is_true(const Value& value) {
  switch (value.kind()) {
    case Kind::undefined:
    case Kind::none:
      return false;
    case Kind::boolean:
    case Kind::integer:
      return value.whole() != 0;
    case Kind::real:
      return value.number() != 0;
    case Kind::string:
      return !value.view().empty();
    case Kind::iterator:
    case Kind::name_space:
    case Kind::loop:
    case Kind::function:
      return true;
    default:
      return length(value) > 0;
  }
}

bool equal(const Value& a, const Value& b) {
  spend(1);
  if (a.is_number() && b.is_number()) {
    return order_numbers(a, b) == 0;
  }
  if (a.kind() != b.kind()) {
    return false;
  }
  switch (a.kind()) {
    case Kind::undefined:
    case Kind::none:
      return true;
    case Kind::string:
      if (a.view().size() == b.view().size()) {
        spend(a.view().size() / 64);
      }
      return a.view() == b.view();
    case Kind::list:
    case Kind::tuple:
    case Kind::range:
      return std::ranges::equal(a.list(), b.list(), equal);
    case Kind::dict:
      return a.shares_with(b) || equal_dicts(a.dict(), b.dict());
    case Kind::name_space:
      return a.shares_with(b);
    default:
      unsupported({"comparing ", a.type_name(), " with another"});
  }
}

int order(const Value& a, const Value& b) {
  spend(1);
  if (a.is_number() && b.is_number()) {
    return order_numbers(a, b);
  }
  if (a.is(Kind::string) && b.is(Kind::string)) {
    spend_on_bytes(std::min(a.view().size(), b.view().size()));
    return a.view().compare(b.view());
  }
  if (a.kind() == b.kind() && (a.is(Kind::list) || a.is(Kind::tuple))) {
    const List left = a.list();
    const List right = b.list();
    const auto [x, y] = std::ranges::mismatch(left, right, equal);
    return x != left.end() && y != right.end() ? order(*x, *y) : sign(left.size(), right.size());
  }
  require_defined(a);
  require_defined(b);
  if (a.is(Kind::view) && b.is(Kind::view)) {
    unsupported({"comparing ", a.type_name(), " with another"});
  }
  fail({"cannot order ", a.type_name(), " and ", b.type_name()});
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Kind::dict)) {
    return container.dict().find(item) != nullptr;
  }
  if (container.is(Kind::string)) {
    if (!item.is(Kind::string)) {
      fail({"cannot look for ", item.type_name(), " in a string"});
    }
    return find_first(container.view(), item.view(), 0) != std::string_view::npos;
  }
  if (container.is(Kind::view) && !is_hashable(item)) {
    unsupported({"looking for ", item.type_name(), " in ", container.type_name()});
  }
  return std::ranges::any_of(iterate(container),
                             [&](const Value& other) { return equal(item, other); });
}

bool is_hashable(const Value& value) {
  if (value.is(Kind::tuple)) {
    spend(value.list().size());
    return std::ranges::all_of(value.list(), is_hashable);
  }
  return !value.is(Kind::list) && !value.is(Kind::dict) && !value.is(Kind::view);
}

std::size_t hash(const Value& value) {
  if (value.is(Kind::string)) {
    spend_on_bytes(value.view().size());
    return std::hash<std::string_view>()(value.view());
  }
  std::size_t sum = value.is_number() ? std::hash<double>()(value.number()) : 0;
  if (value.is(Kind::tuple)) {
    for (const Value& item : value.list()) {
      sum = sum * 1000003 + hash(item);
    }
  }
  return sum;
}

}  // namespace nextok::chat::jinja
