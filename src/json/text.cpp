#include "nextok/json/text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "nextok/error.h"

namespace nextok::json {
namespace {

// Copying and printing a value recurse, so depth must be bounded for the stack's sake.
constexpr std::size_t kMaxDepth = 128;
constexpr std::size_t kMaxOrderedDepth = 64;

// The library's message, less its identifier and the input, which may be long and hold any byte.
std::string_view cause_of(const Json::exception& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find(' ') + 1);
  return text.substr(0, std::min<std::size_t>(text.find("; last read"), 200));
}

// Throws at the first fault. It is no callback of the parser, since the parser that takes one needs
// quadratic time for a list of objects.
class Checker final : public nlohmann::json_sax<Json> {
 public:
  Checker(std::size_t max_depth, SizeLimits limits) : max_depth_(max_depth), limits_(limits) {}

  bool null() override { return count_value(); }
  bool boolean(bool /*value*/) override { return count_value(); }
  bool number_integer(number_integer_t /*value*/) override { return count_value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count_value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return count_value();
  }
  bool string(string_t& /*value*/) override { return count_value() && count_non_number(); }
  bool binary(binary_t& /*value*/) override { return true; }

  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool end_array() override { return ascend(); }

  bool start_object(std::size_t /*size*/) override {
    descend();
    open_.emplace_back();
    return true;
  }

  bool end_object() override {
    open_.pop_back();
    return ascend();
  }

  bool key(string_t& key) override {
    open_.back().last_key = key;
    if (!open_.back().keys.insert(key).second) {
      const std::string owner =
          open_.size() > 1 ? excerpt(open_[open_.size() - 2].last_key) : "the object";
      throw InputError(fmt::format("{} has the key {} twice", owner, excerpt(key)));
    }
    return count_non_number();
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    throw InputError(fmt::format("not JSON: {}", cause_of(error)));
  }

 private:
  struct OpenObject {
    std::set<std::string> keys;
    std::string last_key;
  };

  [[noreturn]] void refuse_size(std::size_t limit, std::string_view what) const {
    const std::string key = open_.empty() ? "" : excerpt(open_.front().last_key);
    // Without its quotes, since a message about a field starts with its name.
    throw InputError(fmt::format("{} takes the JSON past {} {}",
                                 open_.empty() ? "a list" : key.substr(1, key.size() - 2), limit,
                                 what));
  }

  bool count_value() {
    if (++values_ > limits_.values) {
      refuse_size(limits_.values, "values");
    }
    return true;
  }

  bool count_non_number() {
    if (++non_numbers_ > limits_.non_numbers) {
      refuse_size(limits_.non_numbers, "strings, keys, lists and objects");
    }
    return true;
  }

  bool descend() {
    if (++depth_ > max_depth_) {
      throw InputError(fmt::format("the JSON is nested more than {} deep", max_depth_));
    }
    return count_value() && count_non_number();
  }

  bool ascend() {
    --depth_;
    return true;
  }

  std::vector<OpenObject> open_;
  std::size_t depth_ = 0;
  std::size_t max_depth_;
  SizeLimits limits_;
  std::size_t values_ = 0;
  std::size_t non_numbers_ = 0;
};

// The library's own parser searches an ordered object for each key that it adds, which takes
// quadratic time. Here the checker sees each part first, so the keys are known to be distinct.
class OrderedBuilder final : public nlohmann::json_sax<Json> {
 public:
  OrderedBuilder(OrderedJson& root, Checker& checker) : root_(&root), checker_(&checker) {}

  bool null() override { return checker_->null() && add(nullptr); }
  bool boolean(bool value) override { return checker_->boolean(value) && add(value); }
  bool number_integer(number_integer_t value) override {
    return checker_->number_integer(value) && add(value);
  }
  bool number_unsigned(number_unsigned_t value) override {
    return checker_->number_unsigned(value) && add(value);
  }
  bool number_float(number_float_t value, const string_t& text) override {
    return checker_->number_float(value, text) && add(value);
  }
  bool string(string_t& value) override { return checker_->string(value) && add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t size) override { return checker_->start_array(size) && start(); }
  bool start_object(std::size_t size) override { return checker_->start_object(size) && start(); }

  bool key(string_t& key) override {
    checker_->key(key);
    open_.back().keys.push_back(std::move(key));
    return true;
  }

  bool end_array() override { return checker_->end_array() && add(finish().values); }

  bool end_object() override {
    checker_->end_object();
    Open members = finish();
    OrderedJson::object_t object;
    object.reserve(members.keys.size());
    for (std::size_t i = 0; i < members.keys.size(); ++i) {
      object.emplace_back(std::move(members.keys[i]), std::move(members.values[i]));
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t position, const std::string& token,
                   const Json::exception& error) override {
    return checker_->parse_error(position, token, error);
  }

 private:
  struct Open {
    std::vector<std::string> keys;
    OrderedJson::array_t values;
  };

  bool start() {
    open_.emplace_back();
    return true;
  }

  Open finish() {
    Open last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  bool add(OrderedJson value) {
    (open_.empty() ? *root_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  OrderedJson* root_;
  Checker* checker_;
  std::vector<Open> open_;
};

// The parser would take a NUL for the end of the text.
void refuse_nul(std::string_view text) {
  if (const auto nul = text.find('\0'); nul != std::string_view::npos) {
    throw InputError(fmt::format("not JSON: byte {} is NUL", nul + 1));
  }
}

// A copy whose text starts as the value's does, for `room` bytes at least.
Json head_of(const Json& value, std::size_t& room) {
  constexpr std::size_t kLongestCharacter = 4;
  if (value.is_string()) {
    return value.get_ref<const std::string&>().substr(0, room + kLongestCharacter);
  }
  if (!value.is_structured()) {
    return value;
  }
  Json head(value.type());
  for (auto item = value.begin(); item != value.end() && room != 0; ++item) {
    --room;
    (value.is_array() ? head.emplace_back() : head[item.key()]) = head_of(*item, room);
  }
  return head;
}

}  // namespace

Json parse(std::string_view text) {
  refuse_nul(text);
  Checker checker(kMaxDepth, {});
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

OrderedJson parse_ordered(std::string_view text, SizeLimits limits) {
  refuse_nul(text);
  Checker checker(kMaxOrderedDepth, limits);
  OrderedJson value;
  OrderedBuilder builder(value, checker);
  Json::sax_parse(text, &builder);
  return value;
}

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string dump_open(const Json& object) {
  std::string text = dump(object);
  text.pop_back();
  return object.empty() ? text : std::move(text) + ',';
}

std::string excerpt(const Json& value) {
  constexpr std::size_t kMaxLength = 80;
  std::size_t room = kMaxLength;
  // Escaped to ASCII, so that the cut cannot split a character.
  const std::string text = head_of(value, room).dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= kMaxLength ? text : text.substr(0, kMaxLength) + "...";
}

}  // namespace nextok::json
