#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "chat/jinja/arguments.h"
#include "chat/jinja/unicode.h"
#include "chat/jinja/value.h"

// Python's operations on strings. Each byte of a result has the mark of the byte that it came from.
namespace nextok::chat::jinja {

std::size_t find_first(std::string_view text, std::string_view part, std::size_t from);
std::size_t find_last(std::string_view text, std::string_view part);

enum class Ends { left, right, both };

// Strips white space if no characters are given.
Text strip(const Text& text, std::optional<std::string_view> characters, Ends ends);

// A negative `limit` means none. With no separator, runs of white space separate.
List split(const Text& text, std::optional<std::string_view> separator, std::int64_t limit,
           bool from_right);
List split_lines(const Text& text, bool keep_ends);
Text replace(const Text& text, std::string_view old, const Text& with, std::int64_t limit);

Text to_case(const Text& text, Case wanted);
Text capitalize(const Text& text);
Text to_title(const Text& text);

// As markupsafe does.
Text escape_html(const Text& text);

// Python's `pattern % values` and `pattern.format(...)`, in their common forms.
Text format_percent(const Text& pattern, const Value& values);
Text format_braces(const Text& pattern, const Arguments& arguments);

}  // namespace nextok::chat::jinja
