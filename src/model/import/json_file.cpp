#include "model/import/json_file.h"

#include <fmt/format.h>

#include <limits>
#include <span>
#include <utility>

#include "base/file.h"
#include "base/text_encoding.h"

namespace nextok::model {
namespace {

// The largest tokenizer.json of a published model is about an eighth of this.
constexpr std::uintmax_t kMaxTextBytes = std::uintmax_t{256} << 20U;
constexpr int kMaxDepth = 64;

// Parsing is iterative, but copying, comparing and printing a value recurse.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > kMaxDepth;
}

}  // namespace

std::string read_checkpoint_text(const std::filesystem::path& path) {
  const base::File file(path, path.string());
  if (file.size() > kMaxTextBytes) {
    throw InputError(fmt::format("{} has {} bytes, more than the limit of {}", path.string(),
                                 file.size(), kMaxTextBytes));
  }
  std::string bytes(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  std::string text = base::decode_text(std::move(bytes), path.string()).text;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') {
      text[kept++] = text[i];
    }
  }
  text.resize(kept);
  return text;
}

Json parse_json_object(std::string_view text, const std::string& origin) {
  if (nests_too_deeply(text)) {
    throw InputError(fmt::format("{} nests deeper than {} levels", origin, kMaxDepth));
  }
  Json value;
  try {
    value = Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw InputError(fmt::format("{} is not valid JSON (at byte {})", origin, error.byte));
  } catch (const Json::out_of_range&) {
    throw InputError(fmt::format("{} holds a number that is out of range", origin));
  }
  if (!value.is_object()) {
    throw InputError(fmt::format("{} must be a JSON object, not {}", origin, excerpt(value)));
  }
  return value;
}

Json read_json_object(const std::filesystem::path& path) {
  return parse_json_object(read_checkpoint_text(path), path.string());
}

Json read_optional_json_object(const std::filesystem::path& path) {
  std::error_code ignored;
  // A dangling link is a file that was meant to be there, so it is read, and fails.
  const bool present = std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
  return present ? read_json_object(path) : Json::object();
}

const Json& member(const Json& object, std::string_view key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::string excerpt(const Json& value) {
  constexpr std::size_t kMaxLength = 200;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= kMaxLength ? text : text.substr(0, kMaxLength) + "...";
}

std::uint32_t JsonFields::count(std::string_view key) const {
  const Json& value = (*this)[key];
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() == 0 ||
      value.get<std::uint64_t>() > std::numeric_limits<std::int32_t>::max()) {
    reject(key, "a positive 32-bit integer");
  }
  return value.get<std::uint32_t>();
}

std::uint32_t JsonFields::count(std::string_view key, std::uint32_t fallback) const {
  return has(key) ? count(key) : fallback;
}

double JsonFields::positive(std::string_view key) const {
  const Json& value = (*this)[key];
  if (!value.is_number() || value.get<double>() < std::numeric_limits<float>::min() ||
      value.get<double>() > std::numeric_limits<float>::max()) {
    reject(key, "a positive number");
  }
  return value.get<double>();
}

double JsonFields::positive(std::string_view key, double fallback) const {
  return has(key) ? positive(key) : fallback;
}

bool JsonFields::flag(std::string_view key) const {
  if (has(key) && !(*this)[key].is_boolean()) {
    reject(key, "true or false");
  }
  return (*this)[key] == true;
}

void JsonFields::reject(std::string_view key, std::string_view expected) const {
  throw InputError(fmt::format("{}: {} must be {}, but is {}", origin_, key, expected,
                               has(key) ? excerpt((*this)[key]) : "missing"));
}

}  // namespace nextok::model
