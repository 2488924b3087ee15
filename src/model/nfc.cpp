#include "model/nfc.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

#include "base/utf8.h"

// utf8proc_NFC() would do all this, but it sorts combining marks in quadratic time, and it refuses
// a text with any byte that is not UTF-8.
namespace nextok::model {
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

bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

}  // namespace

std::string to_nfc(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  CodePoints codes;
  while (!text.empty()) {
    std::string_view valid = text.substr(0, base::valid_utf8_size(text));
    text.remove_prefix(valid.size());
    // Nothing composes with an ASCII character that follows it, so the text is cut before each.
    while (!valid.empty()) {
      const auto size = static_cast<std::size_t>(
          std::find_if(valid.begin() + 1, valid.end(), is_ascii) - valid.begin());
      if (size == 1) {
        out += valid.front();
      } else {
        append_composed(out, valid.substr(0, size), codes);
      }
      valid.remove_prefix(size);
    }
    if (!text.empty()) {
      out += text.front();  // A byte that is not UTF-8.
      text.remove_prefix(1);
    }
  }
  return out;
}

}  // namespace nextok::model
