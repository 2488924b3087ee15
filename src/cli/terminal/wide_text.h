#pragma once

#include <locale.h>  // NOLINT(modernize-deprecated-headers): locale_t is POSIX's.

#include <string>
#include <string_view>

// Text for the C functions that take wide characters. It is UTF-8 whatever the user's locale is.
namespace nextok::cli {

// Gives this thread a UTF-8 locale while it lives. In any other, only ASCII counts as printable.
class Utf8Locale {
 public:
  Utf8Locale();
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale();

 private:
  locale_t previous_;
};

// Each undoes the other. A NUL, or a byte that is not UTF-8, is kept as a lone surrogate, so that
// the text can still be refused for it.
std::wstring widen(std::string_view bytes);
std::string narrow(std::wstring_view text);

}  // namespace nextok::cli
