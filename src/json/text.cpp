#include "nextok/json/text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <optional>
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

// nlohmann's message without its error id or the quoted input, which may be long or binary.
std::string_view cause_of(const Json::exception& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find(' ') + 1);
  return text.substr(0, std::min<std::size_t>(text.find("; last read"), 200));
}

// Checks syntax, depth, size and duplicate keys, and throws at the first error. It is a SAX pass,
// since nlohmann's parser with a callback takes quadratic time for a list of objects.
class SaxValidator final : public nlohmann::json_sax<Json> {
 public:
  SaxValidator(std::size_t max_depth, SizeLimits limits) : max_depth_(max_depth), limits_(limits) {}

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

// nlohmann's parser searches an ordered object for each key that it adds, which takes quadratic
// time. Here the validator has already refused duplicate keys, so they are simply appended.
class OrderedBuilder final : public nlohmann::json_sax<Json> {
 public:
  OrderedBuilder(OrderedJson& root, SaxValidator& validator)
      : root_(&root), validator_(&validator) {}

  bool null() override { return validator_->null() && add(nullptr); }
  bool boolean(bool value) override { return validator_->boolean(value) && add(value); }
  bool number_integer(number_integer_t value) override {
    return validator_->number_integer(value) && add(value);
  }
  bool number_unsigned(number_unsigned_t value) override {
    return validator_->number_unsigned(value) && add(value);
  }
  bool number_float(number_float_t value, const string_t& text) override {
    return validator_->number_float(value, text) && add(value);
  }
  bool string(string_t& value) override {
    return validator_->string(value) && add(std::move(value));
  }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t size) override { return validator_->start_array(size) && start(); }
  bool start_object(std::size_t size) override { return validator_->start_object(size) && start(); }

  bool key(string_t& key) override {
    validator_->key(key);
    open_.back().keys.push_back(std::move(key));
    return true;
  }

  bool end_array() override { return validator_->end_array() && add(finish().values); }

  bool end_object() override {
    validator_->end_object();
    OpenContainer members = finish();
    OrderedJson::object_t object;
    object.reserve(members.keys.size());
    for (std::size_t i = 0; i < members.keys.size(); ++i) {
      object.emplace_back(std::move(members.keys[i]), std::move(members.values[i]));
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t position, const std::string& token,
                   const Json::exception& error) override {
    return validator_->parse_error(position, token, error);
  }

 private:
  struct OpenContainer {
    std::vector<std::string> keys;
    OrderedJson::array_t values;
  };

  bool start() {
    open_.emplace_back();
    return true;
  }

  OpenContainer finish() {
    OpenContainer last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  bool add(OrderedJson value) {
    (open_.empty() ? *root_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  OrderedJson* root_;
  SaxValidator* validator_;
  std::vector<OpenContainer> open_;
};

// The parser would take a NUL for the end of the text.
void refuse_nul(std::string_view text) {
  if (const auto nul = text.find('\0'); nul != std::string_view::npos) {
    throw InputError(fmt::format("not JSON: byte {} is NUL", nul + 1));
  }
}

// The first digit after \uD tells the half of a surrogate pair that an escape is, if it is one.
bool is_surrogate(std::string_view escape, std::string_view digits) {
  constexpr std::string_view kHex = "0123456789abcdefABCDEF";
  return escape.size() >= 6 &&
         escape.substr(2, 4).find_first_not_of(kHex) == std::string_view::npos &&
         (escape.starts_with("\\ud") || escape.starts_with("\\uD")) &&
         digits.find(escape[3]) != std::string_view::npos;
}

// Clients that cut a string in UTF-16 send half of a pair, which JSON's grammar allows and the
// parser does not. Returns the text with U+FFFD for each, or nothing if it has none.
std::optional<std::string> without_lone_surrogates(std::string_view text) {
  constexpr std::string_view kHigh = "89abAB";
  constexpr std::string_view kLow = "cdefCDEF";
  constexpr std::string_view kReplacement = "\\ufffd";
  std::optional<std::string> mended;
  for (std::size_t at = text.find('\\'); at != std::string_view::npos;
       at = text.find('\\', at + 2)) {
    const std::string_view escape = text.substr(at);
    const bool is_high = is_surrogate(escape, kHigh);
    if (is_high && is_surrogate(escape.substr(kReplacement.size()), kLow)) {
      at += kReplacement.size();
    } else if (is_high || is_surrogate(escape, kLow)) {
      (mended ? *mended : mended.emplace(text)).replace(at, kReplacement.size(), kReplacement);
    }
  }
  return mended;
}

// A cheap copy of a large value, whose JSON text is the same for at least the first `room` bytes.
Json truncated_copy(const Json& value, std::size_t& room) {
  constexpr std::size_t kMaxCharacterBytes = 4;
  if (value.is_string()) {
    return value.get_ref<const std::string&>().substr(0, room + kMaxCharacterBytes);
  }
  if (!value.is_structured()) {
    return value;
  }
  Json head(value.type());
  for (auto item = value.begin(); item != value.end() && room != 0; ++item) {
    --room;
    (value.is_array() ? head.emplace_back() : head[item.key()]) = truncated_copy(*item, room);
  }
  return head;
}

}  // namespace

Json parse(std::string_view text) {
  refuse_nul(text);
  SaxValidator validator(kMaxDepth, {});
  Json::sax_parse(text, &validator);
  return Json::parse(text);
}

OrderedJson parse_ordered(std::string_view text, SizeLimits limits) {
  refuse_nul(text);
  SaxValidator validator(kMaxOrderedDepth, limits);
  OrderedJson value;
  OrderedBuilder builder(value, validator);
  const std::optional<std::string> mended = without_lone_surrogates(text);
  Json::sax_parse(mended ? *mended : text, &builder);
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

std::string excerpt(const Json& value, std::size_t max_length) {
  std::size_t room = max_length;
  // Escaped to ASCII, so that the cut cannot split a character.
  const std::string text =
      truncated_copy(value, room).dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= max_length ? text : text.substr(0, max_length) + "...";
}

}  // namespace nextok::json
