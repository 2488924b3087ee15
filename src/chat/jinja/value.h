#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "chat/jinja/text.h"

namespace nextok::chat::jinja {

// Wide enough to add or compare any two of JSON's integers, signed or not.
__extension__ using Integer = __int128;

// Python's types. Those from `list` to `iterator` hold a List.
enum class Kind : std::uint8_t {
  undefined,
  none,
  boolean,
  integer,
  real,
  string,
  list,
  tuple,
  range,
  view,      // A dict's keys(), values() or items().
  iterator,  // What map, select and the like give: true even if empty, and with no length.
  dict,
  name_space,
  loop,
  function,
};

class Dict;
class List;
class Value;
struct Arguments;

// A function, or the `loop` variable.
struct Object {
  std::function<Value(const Arguments&)> call;
  std::function<Value(const Value& name)> attribute;
  Allocation allocation;
};

// A value's depth is above that of all it holds, so references form no cycle and recursion over
// them is bounded. A namespace, the one mutable container, may hold only data: no namespace, loop
// or function. So a loop or a macro cannot outlive the scope that it points to, either.
class Value {
 public:
  Value() = default;
  explicit Value(Text text, bool is_markup = false);
  explicit Value(List list, Kind kind = Kind::list);
  explicit Value(std::shared_ptr<Dict> dict, Kind kind = Kind::dict);

  static Value undefined(const Value& name);
  static Value none(Mark mark = Mark::data) { return {Kind::none, 0, mark}; }
  static Value boolean(bool value, Mark mark = Mark::data) {
    return {Kind::boolean, value ? 1U : 0U, mark};
  }
  static Value integer(Integer value, Mark mark = Mark::data);
  static Value real(double value, Mark mark = Mark::data);
  static Value function(std::function<Value(const Arguments&)> call, int depth_held = 0);
  static Value loop(std::function<Value(const Value&)> attribute, int depth_held);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] bool is_whole() const { return is(Kind::boolean) || is(Kind::integer); }
  [[nodiscard]] bool is_number() const { return is_whole() || is(Kind::real); }
  [[nodiscard]] bool is_sequence() const { return kind_ >= Kind::list && kind_ <= Kind::range; }
  [[nodiscard]] bool is_markup() const { return is(Kind::string) && flag_; }  // Made by `safe`.
  [[nodiscard]] int depth() const { return depth_; }
  [[nodiscard]] std::string_view type_name() const;

  // Each of these is for the kinds that hold such a thing. An undefined value holds its name.
  [[nodiscard]] Mark mark() const { return mark_; }
  [[nodiscard]] Integer whole() const {
    return flag_ ? Integer{bits_} : Integer{static_cast<std::int64_t>(bits_)};
  }
  [[nodiscard]] double number() const {
    return is(Kind::real) ? std::bit_cast<double>(bits_) : static_cast<double>(whole());
  }
  [[nodiscard]] std::string_view view() const {
    const auto* buffer = static_cast<const TextBuffer*>(held_.get());
    return buffer ? std::string_view(buffer->bytes.data() + begin(), end() - begin()) : "";
  }
  [[nodiscard]] Text text() const;
  [[nodiscard]] List list() const;
  [[nodiscard]] Dict& dict() const { return *static_cast<Dict*>(held_.get()); }
  [[nodiscard]] const Object& object() const { return *static_cast<Object*>(held_.get()); }
  [[nodiscard]] bool shares_with(const Value& other) const { return held_ == other.held_; }

 private:
  Value(Kind kind, std::uint64_t bits, Mark mark) : kind_(kind), mark_(mark), bits_(bits) {}
  [[nodiscard]] std::uint32_t begin() const { return static_cast<std::uint32_t>(bits_); }
  [[nodiscard]] std::uint32_t end() const { return static_cast<std::uint32_t>(bits_ >> 32U); }
  void set_depth(int depth);

  Kind kind_ = Kind::undefined;
  Mark mark_ = Mark::data;
  bool flag_ = false;  // A string is markup; an integer is unsigned.
  std::uint16_t depth_ = 0;
  std::uint64_t bits_ = 0;  // A number, or the ends of a window.
  std::shared_ptr<void> held_;
};

// A window on a shared buffer, as Text is. Pointers into it are valid until the next `+`.
class List {
 public:
  List() = default;
  List(std::initializer_list<Value> items);

  // Only while building a list.
  void push_back(Value item);

  [[nodiscard]] std::size_t size() const { return end_ - begin_; }
  [[nodiscard]] const Value* begin() const {
    return buffer_ ? buffer_->items.data() + begin_ : nullptr;
  }
  [[nodiscard]] const Value* end() const { return begin() + size(); }
  const Value& operator[](std::size_t index) const { return buffer_->items[begin_ + index]; }
  [[nodiscard]] int depth() const { return buffer_ ? buffer_->depth : 1; }
  [[nodiscard]] List slice(std::size_t begin, std::size_t end) const;
  [[nodiscard]] List reversed() const;
  List operator+(const List& tail) const;

  // For an iterator: Python's would go on from where its last reader stopped.
  void read_once() const;

 private:
  friend class Value;
  struct Buffer {
    std::vector<Value> items;
    int depth = 1;
    bool was_read = false;
    Allocation allocation;
  };

  std::shared_ptr<Buffer> buffer_;
  std::uint32_t begin_ = 0;
  std::uint32_t end_ = 0;
};

using Entry = std::pair<Value, Value>;

// Keeps the order of insertion.
class Dict {
 public:
  [[nodiscard]] const Value* find(const Value& key) const;
  void set(const Value& key, Value value);
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] int depth() const { return depth_; }

 private:
  [[nodiscard]] std::size_t position(const Value& key) const;

  std::vector<Entry> entries_;
  std::unordered_multimap<std::size_t, std::size_t> positions_;  // By hash, once there are many.
  int depth_ = 1;
  Allocation allocation_;
};

inline Value string_value(std::string_view bytes, Mark mark) { return Value(Text(bytes, mark)); }

void set_in_namespace(Dict& name_space, const Value& name, Value value);

}  // namespace nextok::chat::jinja
