#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "nextok/error.h"

namespace nextok::model {

using Json = nlohmann::json;

// A checkpoint's text file as UTF-8, without a byte order mark and with LF for CRLF.
std::string read_checkpoint_text(const std::filesystem::path& path);

// `origin` names the text in errors.
Json parse_json_object(std::string_view text, const std::string& origin);
Json read_json_object(const std::filesystem::path& path);
// An empty object if the file does not exist.
Json read_optional_json_object(const std::filesystem::path& path);

// Null if `object` has no such member, or is no object.
const Json& member(const Json& object, std::string_view key);

// A value as one short line, for messages.
std::string excerpt(const Json& value);

// Typed members of a JSON object. A wrong type is an InputError that names the origin, the key and
// the value; null counts as absent.
class JsonFields {
 public:
  JsonFields(const Json& object, std::string origin)
      : object_(object), origin_(std::move(origin)) {}

  [[nodiscard]] const Json& operator[](std::string_view key) const { return member(object_, key); }
  [[nodiscard]] bool has(std::string_view key) const { return !(*this)[key].is_null(); }

  // From 1 to 2^31 - 1.
  [[nodiscard]] std::uint32_t count(std::string_view key) const;
  [[nodiscard]] std::uint32_t count(std::string_view key, std::uint32_t fallback) const;
  // Above 0, and within the range of a float.
  [[nodiscard]] double positive(std::string_view key) const;
  [[nodiscard]] double positive(std::string_view key, double fallback) const;
  // False if absent.
  [[nodiscard]] bool flag(std::string_view key) const;

  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;

 private:
  const Json& object_;
  std::string origin_;
};

// For a sound checkpoint with a feature that an import cannot map exactly.
[[noreturn]] inline void refuse_import(const std::string& feature) {
  throw InputError("cannot import " + feature + "; use a GGUF of this model instead");
}

}  // namespace nextok::model
