#include "json/file.h"

#include <fmt/format.h>

#include <limits>
#include <span>
#include <utility>

#include "base/file.h"
#include "base/text_encoding.h"

namespace nextok::json {
namespace {

// The largest tokenizer.json of a published model is about an eighth of this.
constexpr std::uintmax_t kMaxTextBytes = std::uintmax_t{256} << 20U;

// Parsing is iterative, but copying, comparing and printing a value recurse.
bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= kMaxFileDepth; ++i) {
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
  return depth > kMaxFileDepth;
}

}  // namespace

std::string read_text(const std::filesystem::path& path, std::size_t spare) {
  const base::File file(path, path.string());
  if (file.size() > kMaxTextBytes) {
    throw InputError(fmt::format("{} has {} bytes, more than the limit of {}", path.string(),
                                 file.size(), kMaxTextBytes));
  }
  std::string bytes;
  bytes.reserve(file.size() + spare);
  bytes.resize(file.size());
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return base::decode_text(std::move(bytes), path.string()).text;
}

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

Json parse_object(std::string_view text, const std::string& origin) {
  if (nests_too_deeply(text)) {
    throw InputError(fmt::format("{} nests deeper than {} levels", origin, kMaxFileDepth));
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

Json read_object(const std::filesystem::path& path) {
  return parse_object(read_text(path), path.string());
}

Json read_optional_object(const std::filesystem::path& path) {
  return is_present(path) ? read_object(path) : Json::object();
}

const Json& member(const Json& object, std::string_view key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::uint32_t Fields::count(std::string_view key) const {
  const Json& value = (*this)[key];
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() == 0 ||
      value.get<std::uint64_t>() > std::numeric_limits<std::int32_t>::max()) {
    reject(key, "a positive 32-bit integer");
  }
  return value.get<std::uint32_t>();
}

std::uint32_t Fields::count(std::string_view key, std::uint32_t fallback) const {
  return has(key) ? count(key) : fallback;
}

double Fields::positive(std::string_view key) const {
  const Json& value = (*this)[key];
  if (!value.is_number() || value.get<double>() < std::numeric_limits<float>::min() ||
      value.get<double>() > std::numeric_limits<float>::max()) {
    reject(key, "a positive number");
  }
  return value.get<double>();
}

double Fields::positive(std::string_view key, double fallback) const {
  return has(key) ? positive(key) : fallback;
}

bool Fields::flag(std::string_view key) const {
  if (has(key) && !(*this)[key].is_boolean()) {
    reject(key, "true or false");
  }
  return (*this)[key] == true;
}

void Fields::reject(std::string_view key, std::string_view expected) const {
  throw InputError(fmt::format("{}: {} must be {}, but is {}", origin_, key, expected,
                               has(key) ? excerpt((*this)[key]) : "missing"));
}

}  // namespace nextok::json
