#include "chat/jinja/value.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "chat/jinja/compare.h"

namespace nextok::chat::jinja {
namespace {

constexpr int kNotDataDepth = kMaxValueDepth + 1;
constexpr std::size_t kFewEntries = 12;

std::uint64_t window(std::uint32_t begin, std::uint32_t end) {
  return std::uint64_t{end} << 32U | begin;
}

}  // namespace

Value::Value(Text text, bool is_markup)
    : kind_(Kind::string),
      flag_(is_markup),
      bits_(window(text.begin_, text.end_)),
      held_(std::move(text.buffer_)) {}

Value::Value(List list, Kind kind) : kind_(kind), bits_(window(list.begin_, list.end_)) {
  set_depth(list.depth());
  held_ = std::move(list.buffer_);
}

Value::Value(std::shared_ptr<Dict> dict, Kind kind) : kind_(kind) {
  set_depth(dict->depth());
  if (kind == Kind::name_space) {
    depth_ = kNotDataDepth;
  }
  held_ = std::move(dict);
}

// Plain data has a depth below kNotDataDepth. A value that holds a namespace, a loop or a function
// counts on from there, with a limit of its own.
void Value::set_depth(int depth) {
  if (depth == kNotDataDepth || depth > 2 * kMaxValueDepth) {
    Level::too_deep(kMaxValueDepth, "the nesting of a value");
  }
  depth_ = static_cast<std::uint16_t>(depth);
}

Value Value::undefined(const Value& name) {
  Value value = name.is(Kind::string) ? name : Value();
  value.kind_ = Kind::undefined;
  return value;
}

Value Value::integer(Integer value, Mark mark) {
  if (value < std::numeric_limits<std::int64_t>::min() || value >= Integer{1} << 64U) {
    unsupported({"an integer of more than 64 bits"});
  }
  Value result(Kind::integer, static_cast<std::uint64_t>(value), mark);
  result.flag_ = value > 0;
  return result;
}

Value Value::real(double value, Mark mark) {
  if (std::isnan(value)) {
    unsupported({"NaN"});
  }
  return {Kind::real, std::bit_cast<std::uint64_t>(value), mark};
}

Value Value::function(std::function<Value(const Arguments&)> call, int depth_held) {
  auto object = std::make_shared<Object>();
  object->call = std::move(call);
  Value value(Kind::function, 0, Mark::data);
  value.set_depth(std::max(depth_held, kNotDataDepth) + 1);
  value.held_ = std::move(object);
  return value;
}

Value Value::loop(std::function<Value(const Value&)> attribute, int depth_held) {
  Value value = function({}, depth_held);
  value.kind_ = Kind::loop;
  static_cast<Object*>(value.held_.get())->attribute = std::move(attribute);
  return value;
}

std::string_view Value::type_name() const {
  static constexpr std::array<std::string_view, 15> kNames = {
      "an undefined value", "none",   "a boolean",   "an integer", "a float",
      "a string",           "a list", "a tuple",     "a range",    "a view of a dict",
      "an iterator",        "a dict", "a namespace", "a loop",     "a function"};
  return kNames[static_cast<std::size_t>(kind_)];
}

Text Value::text() const {
  Text text;
  text.buffer_ = std::static_pointer_cast<TextBuffer>(held_);
  text.begin_ = begin();
  text.end_ = end();
  return text;
}

List Value::list() const {
  List list;
  list.buffer_ = std::static_pointer_cast<List::Buffer>(held_);
  list.begin_ = begin();
  list.end_ = end();
  return list;
}

List::List(std::initializer_list<Value> items) {
  for (const Value& item : items) {
    push_back(item);
  }
}

void List::push_back(Value item) {
  if (!buffer_) {
    buffer_ = std::make_shared<Buffer>();
  }
  buffer_->allocation.grow(sizeof(Value));
  buffer_->depth = std::max(buffer_->depth, item.depth() + 1);
  buffer_->items.push_back(std::move(item));
  ++end_;
}

List List::slice(std::size_t begin, std::size_t end) const {
  List part;
  if (begin < end) {
    part.buffer_ = buffer_;
    part.begin_ = begin_ + static_cast<std::uint32_t>(begin);
    part.end_ = begin_ + static_cast<std::uint32_t>(end);
  }
  return part;
}

List List::reversed() const {
  List backwards;
  for (std::size_t i = size(); i-- > 0;) {
    backwards.push_back((*this)[i]);
  }
  return backwards;
}

List List::operator+(const List& tail) const {
  List sum;
  // An item that is deep enough to refer to this buffer must not go in it, and nor may a macro or a
  // loop, whose scope the buffer could outlive.
  if (buffer_ && end_ == buffer_->items.size() && tail.depth() <= depth() &&
      depth() <= kMaxValueDepth) {
    sum = *this;
  } else {
    for (const Value& item : *this) {
      sum.push_back(item);
    }
  }
  while (sum.size() < size() + tail.size()) {  // By index, since the tail may share the buffer.
    sum.push_back(tail[sum.size() - size()]);
  }
  return sum;
}

void List::read_once() const {
  if (buffer_ && std::exchange(buffer_->was_read, true)) {
    unsupported({"reading the result of map, select or the like twice, without '| list',"});
  }
}

std::size_t Dict::position(const Value& key) const {
  if (!is_hashable(key)) {
    fail({key.type_name(), " cannot be a key"});
  }
  if (positions_.empty()) {
    const auto has_key = [&](const Entry& entry) {
      return key.is(Kind::string) ? entry.first.is(Kind::string) && entry.first.view() == key.view()
                                  : equal(entry.first, key);
    };
    spend_on_bytes(key.is(Kind::string) ? key.view().size() * entries_.size() : 0);
    return std::ranges::find_if(entries_, has_key) - entries_.begin();
  }
  for (auto [at, end] = positions_.equal_range(hash(key)); at != end; ++at) {
    if (equal(entries_[at->second].first, key)) {
      return at->second;
    }
  }
  return entries_.size();
}

const Value* Dict::find(const Value& key) const {
  const std::size_t at = position(key);
  return at < entries_.size() ? &entries_[at].second : nullptr;
}

void Dict::set(const Value& key, Value value) {
  depth_ = std::max({depth_, key.depth() + 1, value.depth() + 1});
  if (const std::size_t at = position(key); at < entries_.size()) {
    entries_[at].second = std::move(value);
    return;
  }
  allocation_.grow(2 * sizeof(Entry));
  entries_.emplace_back(key, std::move(value));
  while (entries_.size() > kFewEntries && positions_.size() < entries_.size()) {
    const std::size_t at = positions_.size();
    positions_.emplace(hash(entries_[at].first), at);
  }
}

void set_in_namespace(Dict& name_space, const Value& name, Value value) {
  if (std::max(name.depth(), value.depth()) >= kNotDataDepth) {
    unsupported({"keeping a namespace, a loop or a function in a namespace"});
  }
  name_space.set(name, std::move(value));
}

}  // namespace nextok::chat::jinja
