#include "cli/terminal/wide_text.h"

#include "base/utf8.h"

namespace nextok::cli {
namespace {

constexpr wchar_t kFirstStrayByte = 0xDC00;

locale_t utf8_locale() {
  static const locale_t kUtf8 = [] {
    const locale_t plain = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return plain != nullptr ? plain : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
  }();
  return kUtf8;
}

}  // namespace

Utf8Locale::Utf8Locale() : previous_(uselocale(utf8_locale())) {}

Utf8Locale::~Utf8Locale() { uselocale(previous_); }

std::wstring widen(std::string_view bytes) {
  std::wstring text;
  while (!bytes.empty()) {
    if (bytes.front() != '\0' && base::valid_utf8_size(bytes.substr(0, 4)) != 0) {
      text += static_cast<wchar_t>(base::take_char(bytes));
    } else {
      text += static_cast<wchar_t>(kFirstStrayByte + static_cast<unsigned char>(bytes.front()));
      bytes.remove_prefix(1);
    }
  }
  return text;
}

std::string narrow(std::wstring_view text) {
  std::string bytes;
  for (const wchar_t code : text) {
    if (code >= kFirstStrayByte && code <= kFirstStrayByte + 0xFF) {
      bytes += static_cast<char>(code - kFirstStrayByte);
    } else {
      base::append_utf8(bytes, static_cast<char32_t>(code));
    }
  }
  return bytes;
}

}  // namespace nextok::cli
