#include "chat/jinja/access.h"

#include <algorithm>
#include <optional>

#include "base/utf8.h"
#include "chat/jinja/compare.h"
#include "chat/jinja/unicode.h"

namespace nextok::chat::jinja {
namespace {

// Larger than any length, and small enough that a sum cannot overflow.
std::int64_t as_index(const Value& index) {
  if (!index.is_whole()) {
    fail({"a slice needs integers, not ", index.type_name()});
  }
  constexpr Integer kFar = Integer{1} << 40U;
  return static_cast<std::int64_t>(std::clamp(index.whole(), -kFar, kFar));
}

std::optional<Value> character_at(const Value& string, std::int64_t index) {
  const Text text = string.text();
  const std::size_t begin = text.offset_of(index);
  if (begin == text.size() ||
      (index < 0 && begin == 0 && static_cast<std::size_t>(-index) > text.characters())) {
    return std::nullopt;
  }
  std::size_t end = begin;
  base::read_next(text.view(), end);
  return Value(text.slice(begin, end), string.is_markup());
}

std::optional<Value> find_item(const Value& value, const Value& key) {
  if (value.is(Kind::dict)) {
    const Value* found = is_hashable(key) ? value.dict().find(key) : nullptr;
    return found ? std::optional(*found) : std::nullopt;
  }
  if (key.is_whole() && value.is(Kind::string)) {
    return character_at(value, as_index(key));
  }
  if (key.is_whole() && value.is_sequence()) {
    const List list = value.list();
    const auto at = static_cast<std::size_t>(as_index(key)) + (key.whole() < 0 ? list.size() : 0);
    return at < list.size() ? std::optional(list[at]) : std::nullopt;
  }
  return std::nullopt;
}

struct Stride {
  std::int64_t start, stop, step;

  Stride(std::size_t length, const Value& first, const Value& last, std::int64_t by) : step(by) {
    const auto size = static_cast<std::int64_t>(length);
    const std::int64_t lowest = step < 0 ? -1 : 0;
    const auto place = [&](const Value& end, bool is_high) {
      if (end.is(Kind::none)) {
        return is_high ? size + lowest : lowest;
      }
      return std::clamp(as_index(end) + (end.whole() < 0 ? size : 0), lowest, size + lowest);
    };
    start = place(first, step < 0);
    stop = place(last, step > 0);
  }

  [[nodiscard]] bool reaches(std::int64_t at) const { return step > 0 ? at < stop : at > stop; }
};

Text slice_text(const Text& text, const Value& start, const Value& stop, std::int64_t step) {
  if (step == 1) {
    return text.slice(start.is(Kind::none) ? 0 : text.offset_of(as_index(start)),
                      stop.is(Kind::none) ? text.size() : text.offset_of(as_index(stop)));
  }
  const Stride stride(text.characters(), start, stop, step);
  TextBuilder out;
  std::size_t begin = text.offset_of(stride.start);
  for (std::int64_t at = stride.start; stride.reaches(at); at += step) {
    if (at != stride.start) {
      begin = step > 0 ? begin + text.slice(begin, text.size()).offset_of(step)
                       : text.slice(0, begin).offset_of(step);
    }
    std::size_t end = begin;
    base::read_next(text.view(), end);
    out.add(text, begin, end);
  }
  return out.take();
}

}  // namespace

void require_defined(const Value& value) {
  if (!value.is(Kind::undefined)) {
    return;
  }
  if (value.view().empty()) {
    fail({"an undefined value is used"});
  }
  fail({"'", value.view(), "' is undefined"});
}

bool is_iterable(const Value& value) {
  return value.is(Kind::undefined) || value.is(Kind::loop) ||
         (value.kind() >= Kind::string && value.kind() <= Kind::dict);
}

List iterate(const Value& value) {
  List items;
  if (value.is(Kind::string)) {
    const Text text = value.text();
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t begin = at;
      base::read_next(text.view(), at);
      items.push_back(Value(text.slice(begin, at)));
    }
  } else if (value.is(Kind::dict)) {
    for (const Entry& entry : value.dict().entries()) {
      items.push_back(entry.first);
    }
  } else if (value.is(Kind::loop)) {
    unsupported({"iterating over 'loop'"});
  } else if (!is_iterable(value)) {
    fail({"cannot iterate over ", value.type_name()});
  } else if (!value.is(Kind::undefined)) {
    items = value.list();
    if (value.is(Kind::iterator)) {
      items.read_once();
    }
  }
  return items;
}

std::size_t length(const Value& value) {
  if (value.is_sequence() || value.is(Kind::view)) {
    return value.list().size();
  }
  switch (value.kind()) {
    case Kind::undefined:
      return 0;
    case Kind::string:
      return value.text().characters();
    case Kind::dict:
      return value.dict().entries().size();
    case Kind::loop:
      unsupported({"'loop | length'"});
    default:
      fail({value.type_name(), " has no length"});
  }
}

List pairs_of(const Dict& dict) {
  List pairs;
  for (const auto& [key, value] : dict.entries()) {
    pairs.push_back(Value(List{key, value}, Kind::tuple));
  }
  return pairs;
}

Value get_attribute(const Value& value, const Value& name) {
  require_defined(value);
  if (std::optional<Value> member = find_member(value, name)) {
    return *std::move(member);
  }
  const Value* item = value.is(Kind::dict) ? value.dict().find(name) : nullptr;
  return item ? *item : Value::undefined(name);
}

Value get_item(const Value& value, const Value& key) {
  require_defined(value);
  std::optional<Value> found = find_item(value, key);
  if (!found && key.is(Kind::string)) {
    found = find_member(value, key);
  }
  return found ? *std::move(found) : Value::undefined(key);
}

Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  require_defined(value);
  const std::int64_t by = step.is(Kind::none) ? 1 : as_index(step);
  if (by == 0) {
    fail({"the step of a slice is zero"});
  }
  if (value.is(Kind::string)) {
    return Value(slice_text(value.text(), start, stop, by), value.is_markup());
  }
  if (!value.is_sequence()) {
    fail({"cannot slice ", value.type_name()});
  }
  const List list = value.list();
  const Stride stride(list.size(), start, stop, by);
  if (by == 1) {
    return Value(list.slice(stride.start, stride.stop), value.kind());
  }
  List part;
  for (std::int64_t at = stride.start; stride.reaches(at); at += by) {
    part.push_back(list[at]);
  }
  return Value(part, value.kind());
}

}  // namespace nextok::chat::jinja
