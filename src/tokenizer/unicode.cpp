#include "tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

#include "base/utf8.h"

namespace nextok::tokenizer {
namespace {

using CodePoints = std::vector<utf8proc_int32_t>;

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

void append_decomposed(CodePoints& codes, char32_t code) {
  std::array<utf8proc_int32_t, 4> parts = {};  // No canonical decomposition is longer.
  const utf8proc_ssize_t size =
      utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(), std::ssize(parts),
                              UTF8PROC_DECOMPOSE, nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + std::min(size, std::ssize(parts)));
}

// Puts each run of combining marks in canonical order.
void sort_marks(CodePoints& codes) {
  for (auto run = codes.begin(); run != codes.end();) {
    const auto end = std::ranges::find(run, codes.end(), 0, combining_class);
    if (end - run > 1) {
      std::ranges::stable_sort(run, end, {}, combining_class);
    }
    run = end == codes.end() ? end : end + 1;
  }
}

// `text` is valid UTF-8. `codes` is scratch space.
void append_composed(std::string& out, std::string_view text, CodePoints& codes) {
  codes.clear();
  while (!text.empty()) {
    append_decomposed(codes, base::take_char(text));
  }
  sort_marks(codes);
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  codes.resize(
      static_cast<std::size_t>(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options)));
  for (const utf8proc_int32_t code : codes) {
    base::append_utf8(out, static_cast<char32_t>(code));
  }
}

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

// Whether NFC leaves the character as it is, and joins nothing before it to it.
bool is_stable(char32_t code) {
  if (code < 0x300) {
    return true;
  }
  const bool is_jamo = code >= 0x1100 && code < 0x1200;
  const utf8proc_property_t* property = utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
  const bool is_mark =
      property->category >= UTF8PROC_CATEGORY_MN && property->category <= UTF8PROC_CATEGORY_ME;
  const bool decomposes = property->decomp_seqindex != UINT16_MAX && property->decomp_type == 0;
  return code <= 0xFFFF && !is_jamo && !is_mark && !decomposes;
}

// Copies stable characters, and composes each run of others with the character before it.
void append_valid_nfc(std::string_view text, std::string& out, CodePoints& codes) {
  std::size_t copied = 0;
  std::size_t last_stable = 0;
  for (std::size_t at = 0; at < text.size();) {
    if (const std::size_t start = at; is_stable(base::read_next(text, at))) {
      last_stable = start;
      continue;
    }
    for (std::size_t next = at; next < text.size() && !is_stable(base::read_next(text, next));) {
      at = next;
    }
    out += text.substr(copied, last_stable - copied);
    append_composed(out, text.substr(last_stable, at - last_stable), codes);
    copied = at;
  }
  out += text.substr(copied);
}

bool is_one_space(std::string_view character) {
  return !character.empty() && base::is_utf8(character) &&
         is_white_space(base::take_char(character));
}

}  // namespace

bool is_letter(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_punctuation(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_PC && category_of(code) <= UTF8PROC_CATEGORY_PO;
}

bool is_white_space(char32_t code) {
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category_of(code) >= UTF8PROC_CATEGORY_ZS && category_of(code) <= UTF8PROC_CATEGORY_ZP);
}

std::string_view strip_left(std::string_view text) {
  while (!text.empty() && is_one_space(text.substr(0, base::next_char_start(text, 1)))) {
    text.remove_prefix(base::next_char_start(text, 1));
  }
  return text;
}

std::string_view strip_right(std::string_view text) {
  while (!text.empty() && is_one_space(text.substr(base::char_start(text, text.size() - 1)))) {
    text = text.substr(0, base::char_start(text, text.size() - 1));
  }
  return text;
}

// utf8proc_NFC() would do this, but it sorts combining marks in quadratic time, is slow on text
// that needs no change, and refuses a text with any byte that is not UTF-8.
void append_nfc(std::string_view text, std::string& out) {
  CodePoints codes;
  while (!text.empty()) {
    const std::size_t valid = base::valid_utf8_size(text);
    append_valid_nfc(text.substr(0, valid), out, codes);
    out += text.substr(valid, 1);
    text.remove_prefix(std::min(valid + 1, text.size()));
  }
}

}  // namespace nextok::tokenizer
