#pragma once

#include <memory>
#include <string_view>

namespace nextok {

namespace json {
struct Tree;
}

// A parsed JSON value, such as a schema or a list of tools. Its objects keep the order of their
// keys. This header needs no JSON library; nextok/json/options.h converts from nlohmann's.
class JsonValue {
 public:
  JsonValue();  // A null.
  JsonValue(const JsonValue& other);
  JsonValue(JsonValue&& other) noexcept;
  JsonValue& operator=(const JsonValue& other);
  JsonValue& operator=(JsonValue&& other) noexcept;
  ~JsonValue();

  // Throws InputError for text that is not JSON, has a key twice, or nests more than 64 deep. The
  // error names `field`.
  static JsonValue parse(std::string_view text, std::string_view field = "a value");

 private:
  friend struct json::Tree;

  std::unique_ptr<json::Tree> tree_;
};

}  // namespace nextok
