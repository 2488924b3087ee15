#pragma once

#include <cstddef>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace nextok::json {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

// A tree takes up to 40 times the memory of its text, so each part is counted before it is built.
struct SizeLimits {
  std::size_t values = SIZE_MAX;
  std::size_t non_numbers = SIZE_MAX;  // Strings, keys, lists and objects.
};

// Throws InputError for text that is not JSON, for nesting deeper than any request needs, and for
// a key twice in one object, where a parser would silently keep one of the values.
Json parse(std::string_view text);

// The same, but objects keep the order of their keys, which a chat template shows to the model. It
// refuses nesting deeper than 64, and text past the limits. Half a surrogate pair becomes U+FFFD.
OrderedJson parse_ordered(std::string_view text, SizeLimits limits = {});

// One line. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value);

// An object's text up to where one more member would start.
std::string dump_open(const Json& object);

// As dump(), but cut to a length that suits an error message.
std::string excerpt(const Json& value, std::size_t max_length = 80);

}  // namespace nextok::json
