#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace nextok::json {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

// Throws InputError for text that is not JSON, for nesting deeper than any request needs, and for
// a key twice in one object, where a parser would silently keep one of the values.
Json parse(std::string_view text);

// The same, but objects keep the order of their keys, which a chat template shows to the model. It
// refuses nesting deeper than 64.
OrderedJson parse_ordered(std::string_view text);

// One line. Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value);

// As dump(), but cut to a length that suits an error message.
std::string excerpt(const Json& value);

}  // namespace nextok::json
