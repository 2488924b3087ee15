#include "chat/jinja/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/utf8.h"

namespace nextok::chat::jinja {
namespace {

// utf8proc lacks two properties that Python's case rules use. Each is some general categories and
// these exceptions: Other_Lowercase and Other_Uppercase, and the punctuation that words may hold.
constexpr std::pair<char32_t, char32_t> kOtherCased[] = {
    {0xAA, 0xAA},       {0xBA, 0xBA},       {0x2B0, 0x2B8},     {0x2C0, 0x2C1},
    {0x2E0, 0x2E4},     {0x345, 0x345},     {0x37A, 0x37A},     {0x10FC, 0x10FC},
    {0x1D2C, 0x1D6A},   {0x1D78, 0x1D78},   {0x1D9B, 0x1DBF},   {0x2071, 0x2071},
    {0x207F, 0x207F},   {0x2090, 0x209C},   {0x2160, 0x217F},   {0x24B6, 0x24E9},
    {0x2C7C, 0x2C7D},   {0xA69C, 0xA69D},   {0xA770, 0xA770},   {0xA7F2, 0xA7F4},
    {0xA7F8, 0xA7F9},   {0xAB5C, 0xAB5F},   {0xAB69, 0xAB69},   {0x10780, 0x10780},
    {0x10783, 0x107BA}, {0x1E030, 0x1E06D}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169},
    {0x1F170, 0x1F189}};
constexpr std::u32string_view kWordPunctuation =
    U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";

// The two letters of a category, such as "Lu".
std::string_view category_of(char32_t code) {
  return {utf8proc_category_string(static_cast<utf8proc_int32_t>(code)), 2};
}

bool is_case_ignorable(char32_t code) {
  const std::string_view category = category_of(code);
  return category == "Mn" || category == "Me" || category == "Cf" || category == "Lm" ||
         category == "Sk" || kWordPunctuation.find(code) != kNowhere;
}

// The mapping from one character to one.
char32_t simple_case(char32_t code, Case wanted) {
  const auto map = wanted == Case::upper ? utf8proc_toupper : utf8proc_totitle;
  return static_cast<char32_t>(
      (wanted == Case::lower ? utf8proc_tolower : map)(static_cast<utf8proc_int32_t>(code)));
}

// Some letters have capitals of several characters, as "ß" has "SS". utf8proc has no table of
// those, but they are the letters that case folding expands, and into the same characters.
void append_capital(std::string& out, char32_t code, Case wanted) {
  std::array<utf8proc_int32_t, 3> folded = {};
  const utf8proc_ssize_t size =
      utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), folded.data(),
                              std::ssize(folded), UTF8PROC_CASEFOLD, nullptr);
  const char32_t simple = simple_case(code, wanted);
  const bool has_title_form = wanted == Case::title && category_of(simple) == "Lt";
  if (size < 2 || size > std::ssize(folded) || category_of(code) == "Lu" || has_title_form) {
    base::append_utf8(out, simple);
    return;
  }
  bool has_capital = false;
  for (const utf8proc_int32_t each : std::span(folded).first(static_cast<std::size_t>(size))) {
    const auto part = static_cast<char32_t>(each);
    if (wanted == Case::title && has_capital) {
      base::append_utf8(out, part == U'ι' ? U'\u0345' : part);  // It stays a subscript iota.
    } else {
      base::append_utf8(out, simple_case(part, wanted));
      has_capital = category_of(part) == "Ll";
    }
  }
}

// Whether the nearest character on that side is cased, skipping accents and apostrophes.
bool meets_cased(std::string_view text, std::size_t at, bool forwards) {
  while (at != (forwards ? text.size() : 0)) {
    const char32_t code = forwards ? base::read_next(text, at) : base::read_previous(text, at);
    if (!is_case_ignorable(code)) {
      return is_cased(code);
    }
  }
  return false;
}

}  // namespace

bool is_space(char32_t code) {
  return code <= ' ' ? code >= 0x1C || (code >= '\t' && code <= '\r')
                     : code >= 0x80 && (code == 0x85 || category_of(code)[0] == 'Z');
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

bool is_printable(char32_t code) {
  return (code >= ' ' && code <= '~') ||
         (category_of(code)[0] != 'C' && category_of(code)[0] != 'Z');
}

bool is_decimal(char32_t code) { return category_of(code) == "Nd"; }

bool is_cased(char32_t code) {
  const std::string_view category = category_of(code);
  return category == "Lu" || category == "Ll" || category == "Lt" ||
         std::ranges::any_of(kOtherCased, [&](const auto& range) {
           return code >= range.first && code <= range.second;
         });
}

std::size_t skip_spaces(std::string_view text, std::size_t at) {
  for (std::size_t next = at; next < text.size() && is_space(base::read_next(text, next));) {
    at = next;
  }
  return at;
}

std::size_t skip_spaces_back(std::string_view text, std::size_t at) {
  for (std::size_t next = at; next > 0 && is_space(base::read_previous(text, next));) {
    at = next;
  }
  return at;
}

void append_in_case(std::string& out, std::string_view text, std::size_t& at, Case wanted) {
  const std::size_t start = at;
  const char32_t code = base::read_next(text, at);
  if (code < 0x80) {
    const char32_t changed = wanted == Case::lower ? code | 0x20U : code & ~0x20U;
    out += static_cast<char>(is_letter(text[start]) ? changed : code);
  } else if (wanted != Case::lower) {
    append_capital(out, code, wanted);
  } else if (code == U'İ') {
    out += "i\u0307";  // The only lower case of two characters.
  } else if (code == U'Σ' && meets_cased(text, start, false) && !meets_cased(text, at, true)) {
    base::append_utf8(out, U'ς');
  } else {
    base::append_utf8(out, simple_case(code, wanted));
  }
}

}  // namespace nextok::chat::jinja
