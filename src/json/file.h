#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "nextok/error.h"
#include "nextok/json/text.h"

// Reads the JSON files of a checkpoint. Every error is an InputError that names the file.
namespace nextok::json {

inline constexpr int kMaxFileDepth = 64;

// A checkpoint's text file as UTF-8, without a byte order mark. The string has room for
// `spare` more bytes.
std::string read_text(const std::filesystem::path& path, std::size_t spare = 0);

// Whether a file is there. A dangling link counts, since it was meant to be.
bool is_present(const std::filesystem::path& path);

// `origin` names the text in errors.
Json parse_object(std::string_view text, const std::string& origin);
Json read_object(const std::filesystem::path& path);
// An empty object if the file does not exist.
Json read_optional_object(const std::filesystem::path& path);

// Null if `object` has no such member, or is no object.
const Json& member(const Json& object, std::string_view key);

// Typed members of a JSON object. A wrong type is an InputError that names the origin, the key and
// the value; null counts as absent.
class Fields {
 public:
  Fields(const Json& object, std::string origin) : object_(object), origin_(std::move(origin)) {}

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

}  // namespace nextok::json
