#include "json/text.h"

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

// Throws at the first fault. This is a pass of its own, since the parser that takes a callback
// needs quadratic time for a list of objects.
class Checker final : public nlohmann::json_sax<Json> {
 public:
  explicit Checker(std::size_t max_depth) : max_depth_(max_depth) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool end_array() override { return ascend(); }

  bool start_object(std::size_t /*size*/) override {
    open_.emplace_back();
    return descend();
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
    return true;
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

  bool descend() {
    if (++depth_ > max_depth_) {
      throw InputError(fmt::format("the JSON is nested more than {} deep", max_depth_));
    }
    return true;
  }

  bool ascend() {
    --depth_;
    return true;
  }

  std::vector<OpenObject> open_;
  std::size_t depth_ = 0;
  std::size_t max_depth_;
};

// The library's own parser searches an ordered object for each key that it adds, which takes
// quadratic time. These keys are known to be distinct.
class OrderedBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit OrderedBuilder(OrderedJson& root) : root_(&root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return start(); }
  bool start_object(std::size_t /*size*/) override { return start(); }

  bool key(string_t& key) override {
    open_.back().keys.push_back(std::move(key));
    return true;
  }

  bool end_array() override { return add(finish().values); }

  bool end_object() override {
    Open members = finish();
    OrderedJson::object_t object;
    object.reserve(members.keys.size());
    for (std::size_t i = 0; i < members.keys.size(); ++i) {
      object.emplace_back(std::move(members.keys[i]), std::move(members.values[i]));
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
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
  std::vector<Open> open_;
};

void check(std::string_view text, std::size_t max_depth) {
  // The parser would take a NUL for the end of the text.
  if (const auto nul = text.find('\0'); nul != std::string_view::npos) {
    throw InputError(fmt::format("not JSON: byte {} is NUL", nul + 1));
  }
  Checker checker(max_depth);
  Json::sax_parse(text, &checker);
}

}  // namespace

Json parse(std::string_view text) {
  check(text, kMaxDepth);
  return Json::parse(text);
}

OrderedJson parse_ordered(std::string_view text) {
  check(text, kMaxOrderedDepth);
  OrderedJson value;
  OrderedBuilder builder(value);
  Json::sax_parse(text, &builder);
  return value;
}

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string excerpt(const Json& value) {
  constexpr std::size_t kMost = 80;
  // Escaped to ASCII, so that the cut cannot split a character.
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= kMost ? text : text.substr(0, kMost) + "...";
}

}  // namespace nextok::json
