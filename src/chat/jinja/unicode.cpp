#include "chat/jinja/unicode.h"

#include <algorithm>
#include <span>

#include "base/utf8.h"
#include "chat/jinja/unicode_tables.h"

namespace nextok::chat::jinja {
namespace {

bool is_in(std::span<const char32_t> edges, char32_t code) {
  return (std::ranges::upper_bound(edges, code) - edges.begin()) % 2 == 1;
}

void append_mapped(std::string& out, char32_t code, std::span<const CaseRun> runs,
                   std::span<const CaseExpansion> expansions) {
  const auto expansion = std::ranges::lower_bound(expansions, code, {}, &CaseExpansion::code);
  if (expansion != expansions.end() && expansion->code == code) {
    out += expansion->text;
    return;
  }
  const auto run = std::ranges::lower_bound(runs, code, {}, &CaseRun::last);
  if (run != runs.end() && code >= run->first && (code - run->first) % run->stride == 0) {
    code = run->target + (code - run->first);
  }
  base::append_utf8(out, code);
}

// Whether the nearest character on that side, accents and the like aside, has a case.
bool meets_cased(std::string_view text, std::size_t at, bool forwards) {
  while (at != (forwards ? text.size() : 0)) {
    const char32_t code = forwards ? base::read_next(text, at) : base::read_previous(text, at);
    if (!is_in(kCaseIgnorable, code)) {
      return is_cased(code);
    }
  }
  return false;
}

}  // namespace

bool is_space(char32_t code) {
  return code <= ' ' ? code >= 0x1C || (code >= '\t' && code <= '\r')
                     : code >= 0x80 && is_in(kSpace, code);
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

bool is_printable(char32_t code) { return (code >= ' ' && code <= '~') || is_in(kPrintable, code); }
bool is_decimal(char32_t code) { return is_in(kDecimal, code); }
bool is_cased(char32_t code) { return is_in(kCased, code); }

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
  } else if (wanted == Case::upper) {
    append_mapped(out, code, kUpperRuns, kUpperExpansions);
  } else if (wanted == Case::title) {
    append_mapped(out, code, kTitleRuns, kTitleExpansions);
  } else if (code == U'Σ' && meets_cased(text, start, false) && !meets_cased(text, at, true)) {
    base::append_utf8(out, U'ς');
  } else {
    append_mapped(out, code, kLowerRuns, kLowerExpansions);
  }
}

}  // namespace nextok::chat::jinja
