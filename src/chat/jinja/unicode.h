#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Python's character classes and case mappings, on utf8proc's data. All text here is valid UTF-8.
namespace nextok::chat::jinja {

inline constexpr std::size_t kNowhere = std::string_view::npos;

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_letter(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_printable(char32_t code);
bool is_decimal(char32_t code);
bool is_cased(char32_t code);

// The end of the white space that starts at `at`, and the start of that which ends there.
std::size_t skip_spaces(std::string_view text, std::size_t at);
std::size_t skip_spaces_back(std::string_view text, std::size_t at);

enum class Case { lower, upper, title };

// Appends the character at `at` in that case, and moves past it. A sigma depends on its neighbours.
void append_in_case(std::string& out, std::string_view text, std::size_t& at, Case wanted);

}  // namespace nextok::chat::jinja
